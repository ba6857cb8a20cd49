format: 1
doc: A 1x1 convolution that narrows a map and a 3x3 one that widens it, with no norm.
inputs: [features]
params: {narrow: null, wide: null}
nodes:
  narrow: {op: conv, in: features, channels: $narrow, kernel: 1, activation: leaky_relu}
  wide: {op: conv, in: narrow, channels: $wide, activation: leaky_relu}
outputs: {out: wide}
