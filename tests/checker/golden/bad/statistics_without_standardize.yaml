format: 1
extends: ../staged
nodes:
  boxes: {standardize: false}
