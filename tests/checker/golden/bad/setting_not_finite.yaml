format: 1
extends: ../base
nodes:
  class_loss: {gamma: .inf}
