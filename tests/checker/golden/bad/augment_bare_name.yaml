format: 1
extends: ../base
train: {augment: [flip]}
