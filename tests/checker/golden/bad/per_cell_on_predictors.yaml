format: 1
extends: ../whole
nodes:
  cells: {per_cell: 2}
