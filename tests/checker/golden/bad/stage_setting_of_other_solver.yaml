format: 1
extends: ../staged
train:
  stages:
    svm: {penalty: 5}
