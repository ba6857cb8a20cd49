format: 1
extends: ../base
nodes:
  levels: {stride: 2}
