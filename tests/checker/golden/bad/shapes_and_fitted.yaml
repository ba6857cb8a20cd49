format: 1
extends: ../cells
nodes:
  anchors: {fitted: 3}
