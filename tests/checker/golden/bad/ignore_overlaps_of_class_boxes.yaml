format: 1
extends: ../cells
nodes:
  boxes: {per_class: true}
