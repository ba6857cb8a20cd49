format: 1
extends: ../base
nodes:
  block: {use: ../parts/residual, in: fine, width: 8}
  coarse: {in: block}
