format: 1
extends: ../base
nodes:
  block: {use: ../parts/residual, in: fine, repeat: 2}
