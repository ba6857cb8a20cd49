format: 1
extends: ../base
nodes:
  logits: {activation: softmax}
  box_loss: {in: {boxes: logits, match: match}}
  kept: {in: boxes}
