format: 1
extends: ../base
nodes:
  logits: {in: {feature: tower, priors: anchors}}
