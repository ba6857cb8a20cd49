format: 1
extends: ../two_stage
nodes:
  any: {op: score_head, in: {features: fc, priors: rois}}
  best: {in: {scores: any, boxes: boxes}}
