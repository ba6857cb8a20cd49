format: 1
extends: ../base
nodes:
  again: {share: towr, in: tower}
  logits: {in: {features: again, priors: anchors}}
