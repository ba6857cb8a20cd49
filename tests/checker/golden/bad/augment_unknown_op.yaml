format: 1
extends: ../base
train: {augment: [{op: flipp}]}
