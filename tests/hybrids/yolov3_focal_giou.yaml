format: 1
extends: small/yolov3
doc: YOLOv3 with focal and GIoU losses.
nodes:
  object_loss: {op: focal_loss, in: {logits: objectness, match: lenient}, divide_by: images}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}, kind: giou, divide_by: images}
  center_loss: null
  size_loss: null
losses: {object_loss: 4, box_loss: 2, center_loss: null, size_loss: null}
