format: 1
extends: fcos
doc: FCOS shrunk to train on a laptop, with the later recipe's centre sampling, GIoU and distances in strides.
params: {backbone: resnet18.a1_in1k, width: 64, depth: 2}
nodes:
  body: {freeze: null, norm: batch}
  centerness: {in: {features: box_tower, priors: points}}
  boxes: {unit: prior}
  match: {radius: 1.5}
  box_loss: {kind: giou}
input: {short_side: null, long_side: 416}
train: {min_steps: 300, batch: 8, optimizer: adamw, lr: 2e-3, lr_batch: 8, warmup: 0.1, schedule: cosine, validations: 3}
