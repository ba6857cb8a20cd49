format: 1
extends: ../two_stage
nodes:
  fc: {in: coarse}
