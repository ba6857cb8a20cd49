format: 1
extends: ../staged
nodes:
  rank: {op: score_head, in: {features: fc, priors: rois}}
  best: {in: {scores: margins, boxes: boxes, quality: rank}}
