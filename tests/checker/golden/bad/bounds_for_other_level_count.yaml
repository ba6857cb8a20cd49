format: 1
extends: ../base
nodes:
  match: {op: point_assigner, in: {priors: anchors, truth: truth}, bounds: [32, 64]}
