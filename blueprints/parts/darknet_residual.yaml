format: 1
extends: parts/darknet_pair
doc: A pair with its input added.
nodes:
  sum: {op: add, in: [wide, features]}
outputs: {out: sum}
