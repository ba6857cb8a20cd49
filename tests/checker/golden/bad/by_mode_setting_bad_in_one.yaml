format: 1
extends: ../base
nodes:
  kept: {keep: {train: 10, predict: 0}}
