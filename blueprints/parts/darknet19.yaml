format: 1
doc: The 18 convolutions of Darknet-19 before its classifier. `w3` is the width at stride 8.
inputs: [image]
params: {w0: 32, w1: 64, w2: 128, w3: 256, w4: 512, w5: 1024}
nodes:
  c0: {use: parts/darknet_conv, in: image, channels: $w0}
  pool1: {op: max_pool, in: c0}
  c1: {use: parts/darknet_conv, in: pool1, channels: $w1}
  pool2: {op: max_pool, in: c1}
  widen2: {use: parts/darknet_conv, in: pool2, channels: $w2}
  c2: {use: parts/darknet_pair, in: widen2, narrow: $w1, wide: $w2}
  pool3: {op: max_pool, in: c2}
  widen3: {use: parts/darknet_conv, in: pool3, channels: $w3}
  c3: {use: parts/darknet_pair, in: widen3, narrow: $w2, wide: $w3}
  pool4: {op: max_pool, in: c3}
  widen4: {use: parts/darknet_conv, in: pool4, channels: $w4}
  c4: {use: parts/darknet_pair, in: widen4, narrow: $w3, wide: $w4, repeat: 2}
  pool5: {op: max_pool, in: c4}
  widen5: {use: parts/darknet_conv, in: pool5, channels: $w5}
  c5: {use: parts/darknet_pair, in: widen5, narrow: $w4, wide: $w5, repeat: 2}
outputs: {c5: c5, c4: c4, c3: c3}
