format: 1
extends: ../cells
nodes:
  logits: {activation: softmax}
