format: 1
extends: ../base
train: {lr: -1, optimizer: adam, epochs: {train: 1, predict: 2}}
