format: 1
extends: faster_rcnn_fpn
doc: Faster R-CNN as torchvision's `fasterrcnn_resnet50_fpn` has it. Rounded anchors, trained across the border.
nodes:
  rpn: {round: true, offset: 0, spacing: image, inside_only: false}
  box_loss: {beta: 0.1111111}
input: {antialias: false}
