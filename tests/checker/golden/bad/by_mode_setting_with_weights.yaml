format: 1
extends: ../base
nodes:
  tower: {depth: {train: 1, predict: 2}}
