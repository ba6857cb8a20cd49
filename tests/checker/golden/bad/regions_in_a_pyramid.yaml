format: 1
extends: ../two_stage
nodes:
  gathered: {op: pyramid, in: [pooled]}
  logits: {in: {features: gathered, priors: rois}}
