format: 1
extends: ../base
nodes:
  levels: {in: [fine, truth]}
