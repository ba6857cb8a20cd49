format: 1
extends: ../whole
train: {multi_scale: {every: 5}}
