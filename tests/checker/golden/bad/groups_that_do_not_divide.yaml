format: 1
extends: ../cells
nodes:
  coarse: {groups: 3}
