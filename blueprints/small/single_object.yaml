format: 1
extends: single_object
doc: The one-object detector shrunk to train on a laptop.
params: {backbone: resnet18.a1_in1k}
nodes:
  fc: {op: linear, in: body, channels: 256}
input: {long_side: 128}
train: {min_steps: 300, batch: 16, optimizer: adamw, lr: 1e-3, lr_batch: 16, warmup: 0.1}
