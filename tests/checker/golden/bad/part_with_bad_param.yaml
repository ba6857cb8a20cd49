format: 1
extends: ../base
nodes:
  block: {use: ../parts/residual, in: fine, kernel: 2, repeat: 3}
  coarse: {in: block}
