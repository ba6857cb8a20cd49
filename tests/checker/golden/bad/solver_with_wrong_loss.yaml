format: 1
extends: ../staged
train:
  stages:
    regression: {solver: svm, penalty: null}
