format: 1
extends: torchvision/retinanet
doc: RetinaNet as torchvision's `retinanet_resnet50_fpn_v2` has it. P6 from C5, GroupNorm in the towers, GIoU.
nodes:
  body: {norm: batch, freeze: null}
  p6: {in: body.c5}
  class_tower: {norm: group}
  box_tower: {norm: group}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}, kind: giou, divide_by: image_positives}
