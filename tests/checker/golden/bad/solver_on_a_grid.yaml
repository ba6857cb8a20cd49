format: 1
extends: ../base
nodes:
  box_loss: {op: squared_loss, in: {boxes: boxes, match: match}}
train:
  stages:
    classes: {losses: [class_loss]}
    boxes: {losses: [box_loss], solver: ridge}
