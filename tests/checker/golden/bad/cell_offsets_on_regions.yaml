format: 1
extends: ../staged
nodes:
  boxes: {coding: cell_offsets, standardize: null}
