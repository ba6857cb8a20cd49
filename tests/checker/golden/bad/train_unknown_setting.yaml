format: 1
extends: ../base
train: {learning_rate: 0.1}
