format: 1
doc: Seven convolutions, each after a pooling. The last pooling keeps the size.
inputs: [image]
params: {w0: 16, w1: 32, w2: 64, w3: 128, w4: 256, w5: 512, w6: 1024}
nodes:
  c0: {use: parts/darknet_conv, in: image, channels: $w0}
  pool1: {op: max_pool, in: c0}
  c1: {use: parts/darknet_conv, in: pool1, channels: $w1}
  pool2: {op: max_pool, in: c1}
  c2: {use: parts/darknet_conv, in: pool2, channels: $w2}
  pool3: {op: max_pool, in: c2}
  c3: {use: parts/darknet_conv, in: pool3, channels: $w3}
  pool4: {op: max_pool, in: c3}
  c4: {use: parts/darknet_conv, in: pool4, channels: $w4}
  pool5: {op: max_pool, in: c4}
  widen5: {use: parts/darknet_conv, in: pool5, channels: $w5}
  pool6: {op: max_pool, in: widen5, stride: 1}
  c5: {use: parts/darknet_conv, in: pool6, channels: $w6}
outputs: {c5: c5, c4: c4}
