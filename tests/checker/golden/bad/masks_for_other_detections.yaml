format: 1
extends: ../two_stage
nodes:
  objects: {in: {train: positives, predict: best}}
