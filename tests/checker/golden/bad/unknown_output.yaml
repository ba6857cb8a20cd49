format: 1
extends: ../base
nodes:
  coarse: {in: fine.merged}
