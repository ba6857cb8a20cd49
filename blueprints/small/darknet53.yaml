format: 1
extends: small/darknet19
doc: Darknet-53 at a quarter of the width and with fewer blocks, to pre-train the body of `small/yolov3`.
nodes:
  body: {use: parts/darknet53, w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 256, n2: 1, n3: 2, n4: 2, n5: 1}
train: {min_steps: 900, lr: 1e-3}
