format: 1
extends: ../base
nodes:
  match: {positive: 0.4, negative: 0.5}
