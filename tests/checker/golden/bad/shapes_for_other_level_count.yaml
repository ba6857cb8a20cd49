format: 1
extends: ../cells
nodes:
  anchors: {shapes: [[[8, 8]]]}
