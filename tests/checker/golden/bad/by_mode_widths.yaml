format: 1
extends: ../base
nodes:
  wide: {op: conv, in: image, channels: 8}
  chosen: {op: by_mode, in: {train: wide, predict: image}}
  fine: {in: chosen}
