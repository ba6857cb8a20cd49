format: 1
extends: ../base
nodes:
  kept: {iou: 50}
