format: 1
extends: ../base
nodes:
  fine: {channels: wide}
