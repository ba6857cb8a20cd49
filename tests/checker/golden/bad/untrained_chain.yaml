format: 1
extends: ../base
nodes:
  side: {op: tower, in: levels}
  rank: {op: score_head, in: {features: side, priors: anchors}}
  best: {in: {scores: logits, boxes: boxes, quality: rank}}
