format: 1
doc: The 52 convolutions of Darknet-53 before its classifier. `w3` is the width at stride 8, and `n3` its blocks.
inputs: [image]
params: {w0: 32, w1: 64, w2: 128, w3: 256, w4: 512, w5: 1024, n2: 2, n3: 8, n4: 8, n5: 4}
nodes:
  c0: {use: parts/darknet_conv, in: image, channels: $w0}
  down1: {use: parts/darknet_conv, in: c0, channels: $w1, stride: 2}
  c1: {use: parts/darknet_residual, in: down1, narrow: $w0, wide: $w1}
  down2: {use: parts/darknet_conv, in: c1, channels: $w2, stride: 2}
  c2: {use: parts/darknet_residual, in: down2, narrow: $w1, wide: $w2, repeat: $n2}
  down3: {use: parts/darknet_conv, in: c2, channels: $w3, stride: 2}
  c3: {use: parts/darknet_residual, in: down3, narrow: $w2, wide: $w3, repeat: $n3}
  down4: {use: parts/darknet_conv, in: c3, channels: $w4, stride: 2}
  c4: {use: parts/darknet_residual, in: down4, narrow: $w3, wide: $w4, repeat: $n4}
  down5: {use: parts/darknet_conv, in: c4, channels: $w5, stride: 2}
  c5: {use: parts/darknet_residual, in: down5, narrow: $w4, wide: $w5, repeat: $n5}
outputs: {c5: c5, c4: c4, c3: c3}
