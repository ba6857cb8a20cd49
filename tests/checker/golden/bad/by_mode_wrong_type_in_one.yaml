format: 1
extends: ../base
nodes:
  chosen: {op: by_mode, in: {train: levels, predict: anchors}}
  tower: {in: chosen}
  anchors: {in: levels}
