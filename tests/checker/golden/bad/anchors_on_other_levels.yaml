format: 1
extends: ../base
nodes:
  anchors: {in: fine, sizes: [16]}
