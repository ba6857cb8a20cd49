format: 1
extends: ../cells
nodes:
  anchors: {shapes: null}
