format: 1
extends: ../two_stage
train:
  stages:
    all: {losses: [rpn, class_loss, box_loss, mask_loss]}
    idle: {losses: [rpn], freeze: [fine, coarse, rpn]}
