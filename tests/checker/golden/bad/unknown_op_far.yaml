format: 1
extends: ../base
nodes:
  tower: {op: transformer, in: levels}
