format: 1
extends: ../base
train: {lr: fast, augment: [{op: flip}, {op: zoom, least: 2, most: 1}]}
