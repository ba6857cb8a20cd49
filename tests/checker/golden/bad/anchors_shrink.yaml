format: 1
extends: ../base
nodes:
  anchors: {sizes: [32, 16]}
