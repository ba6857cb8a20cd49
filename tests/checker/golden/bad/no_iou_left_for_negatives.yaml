format: 1
extends: ../two_stage
nodes:
  match: {negative_from: 0.5}
