format: 1
extends: yolov3
doc: YOLOv3 at a quarter of the width and with fewer blocks, with anchors fitted to the data.
params: {w2: 32, w3: 64, w4: 128, w5: 256}
nodes:
  body: {w0: 8, w1: 16, n2: 1, n3: 2, n4: 2, n5: 1}
  p5: {repeat: 1}
  p4: {repeat: 1}
  p3: {repeat: 1}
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
