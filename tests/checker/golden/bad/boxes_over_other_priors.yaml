format: 1
extends: ../base
nodes:
  points: {op: point_generator, in: levels}
  boxes: {in: {features: tower, priors: points}}
