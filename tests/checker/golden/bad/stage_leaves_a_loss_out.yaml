format: 1
extends: ../staged
train:
  stages:
    regression: null
