format: 1
extends: fcos
doc: FCOS as torchvision's `fcos_resnet50_fpn` has it. ReLU distances in strides, centre sampling, plain GIoU.
nodes:
  points: {offset: 0, spacing: image}
  centerness: {in: {features: box_tower, priors: points}}
  boxes: {activation: relu, unit: prior, level_scale: false}
  match: {radius: 1.5, inclusive: false}
  box_loss: {kind: giou, weigh_by: none}
  best: {threshold: 0.2, threshold_on: final, min_side: 0}
input: {antialias: false}
