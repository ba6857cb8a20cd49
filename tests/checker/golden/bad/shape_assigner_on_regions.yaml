format: 1
extends: ../base
nodes:
  windows: {op: sliding_windows, sizes: [0.5]}
  match: {op: shape_assigner, in: {priors: windows, truth: truth}}
