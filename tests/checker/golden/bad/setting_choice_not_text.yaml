format: 1
extends: ../base
nodes:
  tower: {norm: true}
