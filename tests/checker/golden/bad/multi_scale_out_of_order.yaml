format: 1
extends: ../cells
train: {multi_scale: {least: 2}}
