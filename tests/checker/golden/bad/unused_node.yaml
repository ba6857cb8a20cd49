format: 1
extends: ../base
nodes:
  spare: {op: conv, in: fine}
