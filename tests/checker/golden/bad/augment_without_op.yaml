format: 1
extends: ../base
train: {augment: [{probability: 0.5}]}
