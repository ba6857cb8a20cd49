format: 1
extends: ../two_stage
nodes:
  best: {threshold: -1}
