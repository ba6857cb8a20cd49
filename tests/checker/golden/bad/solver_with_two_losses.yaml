format: 1
extends: ../staged
train:
  stages:
    svm: {losses: [svm_loss, tune_loss]}
