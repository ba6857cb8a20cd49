format: 1
extends: ../base
nodes:
  coarse: {channels: 8}
