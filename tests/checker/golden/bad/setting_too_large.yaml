format: 1
extends: ../base
nodes:
  boxes: {center_weight: 1e30}
