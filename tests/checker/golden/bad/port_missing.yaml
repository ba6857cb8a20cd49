format: 1
extends: ../base
nodes:
  logits: {in: {features: tower}}
