format: 1
extends: ../base
nodes:
  anchors: {size_per_stride: 4}
