format: 1
extends: ../staged
train:
  stages:
    again: {losses: [box_loss], solver: statistics}
