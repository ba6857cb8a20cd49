format: 1
extends: ../base
nodes:
  boxes: {unit: pixel}
