format: 1
extends: retinanet
doc: RetinaNet shrunk to train on a laptop.
params: {backbone: resnet18.a1_in1k, width: 64, depth: 2}
nodes:
  body: {freeze: c1, norm: batch}
  anchors: {size_per_stride: 3}
  class_tower: {norm: group}
  box_tower: {norm: group}
input: {short_side: null, long_side: 416}
train: {min_steps: 300, batch: 8, optimizer: adamw, lr: 2e-3, lr_batch: 8, warmup: 0.1, schedule: cosine, validations: 3}
