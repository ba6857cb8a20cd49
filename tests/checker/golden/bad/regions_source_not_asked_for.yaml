format: 1
extends: ../two_stage
nodes:
  rois: {in: {train: sampled, predict: regions}}
