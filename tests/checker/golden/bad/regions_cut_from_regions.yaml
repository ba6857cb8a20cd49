format: 1
extends: ../two_stage
nodes:
  cut: {in: {features: pooled, regions: objects}}
