format: 1
doc: Narrows and enlarges a coarse map, and joins a finer one to it.
inputs: [above, lateral]
params: {channels: null}
nodes:
  narrow: {use: parts/darknet_conv, in: above, channels: $channels, kernel: 1}
  enlarged: {op: upsample, in: narrow}
  joined: {op: concat, in: [enlarged, lateral]}
outputs: {out: joined}
