format: 1
doc: A 1x1 block that narrows a map and a 3x3 one that widens it again.
inputs: [features]
params: {narrow: null, wide: null}
nodes:
  narrow: {use: parts/darknet_conv, in: features, channels: $narrow, kernel: 1}
  wide: {use: parts/darknet_conv, in: narrow, channels: $wide}
outputs: {out: wide, narrow: narrow}
