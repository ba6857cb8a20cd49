format: 1
extends: rcnn
doc: R-CNN shrunk to train on a laptop, with 128 regions of 32 pixels.
params: {backbone: resnet18.a1_in1k}
nodes:
  sample: {count: 16}
  cnn: {size: 32, context: 4, dropout: 0}
input: {long_side: 256, regions: {count: 128, min_side: 12}}
train: {min_steps: 300, batch: 8, optimizer: adamw, lr_batch: 8, bias_lr_factor: 1, warmup: 0.1, schedule: cosine, lr: 3e-4}
