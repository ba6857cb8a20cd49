format: 1
extends: ../base
nodes:
  tower: {in: anchors}
  extra: {op: tower, in: levels}
  rank: {op: score_head, in: {features: extra, priors: anchors}}
  best: {in: {scores: logits, boxes: boxes, quality: rank}}
