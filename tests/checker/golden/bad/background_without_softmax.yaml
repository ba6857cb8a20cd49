format: 1
extends: ../cells
nodes:
  logits: {background: false}
