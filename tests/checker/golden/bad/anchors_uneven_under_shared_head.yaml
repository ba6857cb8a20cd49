format: 1
extends: ../base
nodes:
  anchors: {sizes: [16, [32, 48]]}
