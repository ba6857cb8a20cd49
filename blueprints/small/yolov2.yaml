format: 1
extends: yolov2
doc: YOLOv2 at a quarter of the width, with anchors fitted to the data.
params: {width: 256, passthrough: 16}
nodes:
  body: {w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 256}
  anchors: {shapes: null, unit: null, fitted: 5}
  prior_loss: {until: 400}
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
