format: 1
extends: small/faster_rcnn
doc: The small Faster R-CNN with the alternating recipe.
train:
  min_steps: 800
  stages:
    proposer: {losses: [rpn]}
    detector: {losses: [class_loss, box_loss], snapshot: [rpn], reset: [body, narrow]}
    shared_proposer: {losses: [rpn], freeze: [body, narrow]}
    shared_detector: {losses: [class_loss, box_loss], freeze: [body, narrow, rpn]}
