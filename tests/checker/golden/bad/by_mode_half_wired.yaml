format: 1
extends: ../base
nodes:
  chosen: {op: by_mode, in: {train: best}}
  kept: {in: chosen}
