format: 1
extends: ../base
nodes:
  anchors: {ratios: 1}
