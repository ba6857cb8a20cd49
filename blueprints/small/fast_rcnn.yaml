format: 1
extends: fast_rcnn
doc: Fast R-CNN shrunk to train on a laptop.
params: {backbone: resnet18.a1_in1k}
nodes:
  body: {freeze: null}
  narrow: {op: conv, in: body.c4, channels: 64, kernel: 1, activation: relu}
  pooled: {in: {features: narrow, regions: rois}}
  fc: {op: linear, in: pooled, channels: 256, repeat: 2}
input: {short_side: null, long_side: 416, regions: {count: 512, min_side: 12}}
train: {min_steps: 300, batch: 8, optimizer: adamw, lr_batch: 8, bias_lr_factor: 1, warmup: 0.1, schedule: cosine, lr: 1e-3}
