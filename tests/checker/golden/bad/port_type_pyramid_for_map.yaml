format: 1
extends: ../base
nodes:
  extra: {op: conv, in: levels}
  tower: {in: extra}
