format: 1
extends: ../base
nodes:
  source: {op: by_mode, in: {train: image, predict: coarse}}
  fine: {in: source}
