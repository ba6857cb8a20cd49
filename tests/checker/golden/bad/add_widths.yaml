format: 1
extends: ../base
nodes:
  wide: {op: conv, in: fine, channels: 8}
  sum: {op: add, in: [fine, wide]}
  levels: {in: [sum, coarse]}
