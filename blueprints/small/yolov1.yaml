format: 1
extends: yolov1
doc: >-
  The first YOLO's cells, predictors and losses on a narrow Darknet-19. Convolutions take the place of the
  fully connected layers, which must learn every cell apart and so need far more images.
nodes:
  body: {use: parts/darknet19, w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 256}
  fc: {op: conv, in: body, norm: batch, activation: leaky_relu}
  dropped: {probability: 0}
input: {long_side: 224}
train:
  min_steps: 1500
  batch: 8
  optimizer: adamw
  lr: 1e-3
  lr_batch: 8
  schedule: cosine
  augment: [{op: jitter, share: 0.1}, {op: flip}]
