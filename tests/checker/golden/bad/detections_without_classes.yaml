format: 1
extends: ../base
nodes:
  logits: {op: score_head, in: {features: tower, priors: anchors}}
