format: 1
extends: ../cells
nodes:
  fine: {channels: 6}
