format: 1
extends: ../base
nodes:
  boxes: {coding: cell_roots}
