format: 1
extends: ../base
nodes:
  coarse: {stride: 1}
