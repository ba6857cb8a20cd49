format: 1
extends: ../cells
nodes:
  anchors: {shapes: [[[0.5, 0.7]], [[2, 3]]]}
