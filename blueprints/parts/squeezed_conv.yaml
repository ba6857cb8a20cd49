format: 1
doc: A 1x1 convolution that narrows a map, then a 3x3 one that widens and shrinks it.
inputs: [features]
params: {narrow: 128, wide: 256, stride: 1, padded: true}
nodes:
  squeeze: {op: conv, in: features, channels: $narrow, kernel: 1, activation: relu}
  expand: {op: conv, in: squeeze, channels: $wide, stride: $stride, padded: $padded, activation: relu}
outputs: {out: expand}
