format: 1
extends: ../two_stage
nodes:
  enlarged: {op: conv, in: cut, norm: batch}
