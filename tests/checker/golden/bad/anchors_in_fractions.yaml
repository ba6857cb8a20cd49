format: 1
extends: ../base
nodes:
  anchors: {sizes: [0.1, 0.2]}
