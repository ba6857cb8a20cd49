format: 1
extends: ../base
nodes:
  points: {op: point_generator, in: levels}
  match: {in: {priors: points, truth: truth}}
