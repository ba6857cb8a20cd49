format: 1
extends: ../whole
nodes:
  object_loss: {op: bce_loss, in: {logits: confidence, match: match}}
