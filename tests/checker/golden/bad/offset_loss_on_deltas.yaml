format: 1
extends: ../cells
nodes:
  boxes: {coding: deltas}
