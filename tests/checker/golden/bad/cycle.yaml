format: 1
extends: ../base
nodes:
  fine: {in: coarse}
