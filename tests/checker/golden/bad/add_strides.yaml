format: 1
extends: ../base
nodes:
  sum: {op: add, in: [fine, coarse]}
  levels: {in: [sum, coarse]}
