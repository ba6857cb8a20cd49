format: 1
extends: ../base
nodes:
  coarse: {op: null, stride: null, share: fine, in: fine}
