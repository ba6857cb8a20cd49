format: 1
extends: ../base
nodes:
  kept: {in: logits}
