format: 1
extends: faster_rcnn_fpn
doc: Faster R-CNN on a pyramid, shrunk to train on a laptop. One box for all classes, GIoU and soft NMS.
params: {backbone: resnet18.a1_in1k, width: 64}
nodes:
  body: {freeze: c1, norm: batch}
  rpn: {sizes: [16, 32, 64, 128, 256], before_nms: 300, after_nms: 300, inside_only: false}
  sample: {count: 128}
  pooled: {aligned: true, level_cells: 7}
  fc: {channels: 512}
  boxes: {per_class: false}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: sampled.match}}
  best: {threshold: 0.01}
  kept: {soft: linear}
losses: {box_loss: 2}
input: {short_side: null, long_side: 416}
train: {min_steps: 300, batch: 8, optimizer: adamw, lr: 2e-3, lr_batch: 8, weight_decay: 0.05, warmup: 0.1, schedule: cosine, validations: 3}
