format: 1
extends: darknet19
doc: Darknet-19 at a quarter of the width, to pre-train the body of `small/yolov2`.
nodes:
  body: {w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 256}
train: {min_steps: 600, batch: 16, optimizer: adamw, lr: 2e-3, warmup_power: 1, lr_batch: 16}
