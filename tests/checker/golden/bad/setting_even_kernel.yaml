format: 1
extends: ../base
nodes:
  fine: {kernel: 4}
