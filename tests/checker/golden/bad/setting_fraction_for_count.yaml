format: 1
extends: ../base
nodes:
  tower: {depth: 1.5}
