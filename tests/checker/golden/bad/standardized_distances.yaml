format: 1
extends: ../staged
nodes:
  boxes: {coding: distances}
