format: 1
extends: ../base
nodes:
  class_loss: {op: softmax_loss, in: {logits: logits, match: match}}
