format: 1
inputs: [x]
params: {width: 4, kernel: 3}
nodes:
  conv: {op: conv, in: x, channels: $width, kernel: $kernel}
  sum: {op: add, in: [x, conv]}
outputs: {out: sum}
