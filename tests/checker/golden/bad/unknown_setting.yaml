format: 1
extends: ../base
nodes:
  kept: {kep: 10}
