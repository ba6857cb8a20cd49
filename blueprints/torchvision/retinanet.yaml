format: 1
extends: retinanet
doc: RetinaNet as torchvision's `retinanet_resnet50_fpn` has it. P6 from P5, rounded anchors, losses by image.
nodes:
  p6: {in: p5}
  anchors:
    size_per_stride: null
    octave_steps: 1
    sizes: [[32, 40, 50], [64, 80, 101], [128, 161, 203], [256, 322, 406], [512, 645, 812]]
    round: true
    offset: 0
    spacing: image
  class_loss: {divide_by: image_positives}
  box_loss: {divide_by: image_positives}
  best: {min_side: 0}
  kept: {keep: 300}
input: {antialias: false}
