format: 1
extends: ../base
nodes:
  tower: {op: towr, in: levels}
