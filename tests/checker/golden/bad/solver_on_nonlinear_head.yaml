format: 1
extends: ../staged
nodes:
  boxes: {level_scale: true}
