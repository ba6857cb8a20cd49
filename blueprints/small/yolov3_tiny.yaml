format: 1
extends: yolov3_tiny
doc: The tiny YOLOv3 made narrower still, with anchors fitted to the data.
params: {w2: 32, w3: 64, w4: 128}
nodes:
  body: {w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 128, w6: 256}
  anchors: {shapes: null, fitted: 3}
train:
  min_steps: 800
  batch: 8
  optimizer: adamw
  lr: 2e-3
  lr_batch: 8
  clip_norm: 100
  warmup_power: 1
  schedule: cosine
  multi_scale: null
  augment: [{op: jitter, share: 0.1}, {op: flip}]
