format: 1
extends: ../classifier
nodes:
  label: {op: as_logits, in: {features: pooled, priors: whole}}
