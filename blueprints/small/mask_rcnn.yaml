format: 1
extends: mask_rcnn
doc: Mask R-CNN shrunk to train on a laptop.
params: {backbone: resnet18.a1_in1k, width: 64}
nodes:
  body: {freeze: null, norm: batch}
  rpn: {sizes: [16, 32, 64, 128, 256], before_nms: 300, after_nms: 300, inside_only: false}
  sample: {count: 128}
  pooled: {aligned: true}
  fc: {channels: 256}
  mask_features: {aligned: true}
  mask_tower: {repeat: 2}
input: {short_side: null, long_side: 416}
train: {min_steps: 150, batch: 4, optimizer: adamw, lr: 2e-3, lr_batch: 8, warmup: 0.1, schedule: cosine}
