format: 1
extends: ../base
train: {augment: [{op: flip, axis: diagonal}, {op: zoom, mots: 2}]}
