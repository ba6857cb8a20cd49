format: 1
extends: ../fixed
nodes:
  coarse: {kernel: 7}
