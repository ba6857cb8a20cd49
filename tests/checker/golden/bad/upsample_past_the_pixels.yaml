format: 1
extends: ../base
nodes:
  coarse: {op: upsample, in: fine, factor: 3}
