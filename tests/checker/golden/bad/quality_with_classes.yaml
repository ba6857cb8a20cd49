format: 1
extends: ../base
nodes:
  best: {in: {scores: logits, boxes: boxes, quality: logits}}
