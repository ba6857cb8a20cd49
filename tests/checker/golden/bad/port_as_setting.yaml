format: 1
extends: ../base
nodes:
  logits: {in: tower, priors: anchors}
