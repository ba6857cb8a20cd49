format: 1
extends: ../base
nodes:
  logits: {activation: softmax}
