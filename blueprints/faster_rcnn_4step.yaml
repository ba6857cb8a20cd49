format: 1
extends: faster_rcnn
doc: Faster R-CNN with the paper's alternating recipe. Only the last two steps share the backbone.

train:
  stages:
    proposer: {losses: [rpn], length: 2}
    # From ImageNet weights again, on the proposals of the network that step 1 left.
    detector: {losses: [class_loss, box_loss], snapshot: [rpn], reset: [body]}
    shared_proposer: {losses: [rpn], freeze: [body], length: 2}
    shared_detector: {losses: [class_loss, box_loss], freeze: [body, rpn]}
