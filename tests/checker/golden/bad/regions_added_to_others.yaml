format: 1
extends: ../two_stage
nodes:
  sum: {op: add, in: [cut, pooled]}
  enlarged: {in: sum}
