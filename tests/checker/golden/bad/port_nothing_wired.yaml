format: 1
extends: ../base
nodes:
  kept: {op: nms, in: null}
