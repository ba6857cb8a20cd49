format: 1
doc: The 24 convolutions of the first YOLO (figure 3 of its paper), down to stride 64.
inputs: [image]
nodes:
  c1: {op: conv, in: image, channels: 64, kernel: 7, stride: 2, activation: leaky_relu}
  pool2: {op: max_pool, in: c1}
  c2: {op: conv, in: pool2, channels: 192, activation: leaky_relu}
  pool3: {op: max_pool, in: c2}
  mix3: {use: parts/leaky_pair, in: pool3, narrow: 128, wide: 256}
  c3: {use: parts/leaky_pair, in: mix3, narrow: 256, wide: 512}
  pool4: {op: max_pool, in: c3}
  mix4: {use: parts/leaky_pair, in: pool4, narrow: 256, wide: 512, repeat: 4}
  c4: {use: parts/leaky_pair, in: mix4, narrow: 512, wide: 1024}
  pool5: {op: max_pool, in: c4}
  mix5: {use: parts/leaky_pair, in: pool5, narrow: 512, wide: 1024, repeat: 2}
  c5: {op: conv, in: mix5, activation: leaky_relu}
  down6: {op: conv, in: c5, stride: 2, activation: leaky_relu}
  c6: {op: conv, in: down6, activation: leaky_relu, repeat: 2}
outputs: {c6: c6}
