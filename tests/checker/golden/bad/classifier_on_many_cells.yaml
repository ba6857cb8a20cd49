format: 1
extends: ../classifier
nodes:
  pooled: {op: conv, in: stem}
