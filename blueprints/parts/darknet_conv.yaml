format: 1
doc: Darknet's one block, with the epsilon that its weights are run with on a CPU.
inputs: [features]
params: {channels: null, kernel: 3, stride: 1}
nodes:
  conv: {op: conv, in: features, channels: $channels, kernel: $kernel, stride: $stride, norm: batch, norm_eps: 1e-6, activation: leaky_relu}
outputs: {out: conv}
