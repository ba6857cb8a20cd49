format: 1
extends: ../base
nodes:
  tower: {channels: 1, norm: group}
