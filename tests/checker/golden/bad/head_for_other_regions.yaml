format: 1
extends: ../two_stage
nodes:
  logits: {in: {features: fc, priors: rpn}}
