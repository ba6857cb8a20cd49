format: 1
extends: ../base
nodes:
  best: {in: {scores: boxes, boxes: logits}}
