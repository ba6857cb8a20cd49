format: 1
extends: ../base
nodes:
  tower: {in: levls}
