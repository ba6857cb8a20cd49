format: 1
extends: ssd
doc: SSD shrunk to train on a laptop, with four maps of a ResNet-18.
params: {backbone: resnet18.a1_in1k}
nodes:
  body: {ceil_pooling: false}
  pool5: null
  fc6: null
  fc7: null
  conv8: {in: body.c5, narrow: 64, wide: 128}
  conv9: null
  conv10: null
  conv11: null
  levels: {in: [conv4, body.c4, body.c5, conv8]}
  priors: {scales: [0.1, 0.22, 0.4, 0.65, 1], ratios: [[2], [2, 3], [2, 3], [2]]}
input: {long_side: 256}
train: {min_steps: 600, batch: 8, optimizer: adamw, lr: 1e-3, lr_batch: 8, warmup: 0.1, schedule: cosine}
