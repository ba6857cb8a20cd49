format: 1
extends: ../base
nodes:
  tower: {depth: 0}
  again: {share: tower, in: tower}
  logits: {in: {features: again, priors: anchors}}
