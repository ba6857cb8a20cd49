format: 1
extends: yolov1
doc: The first YOLO shrunk to train on a laptop, on a narrow Darknet-19.
nodes:
  body: {use: parts/darknet19, w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 256}
  fc: {channels: 1024}
  dropped: {probability: 0}
input: {long_side: 224}
train: {min_steps: 2000, batch: 16, optimizer: adamw, lr: 1e-3, lr_batch: 16, schedule: cosine, augment: [{op: jitter}, {op: flip}]}
