format: 1
extends: ../two_stage
nodes:
  mask_loss: {in: {masks: masks, match: sampled.match}}
