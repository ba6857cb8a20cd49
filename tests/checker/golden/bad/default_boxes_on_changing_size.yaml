format: 1
extends: ../base
nodes:
  anchors: {op: default_boxes, in: levels, scales: [0.2, 0.5, 1], ratios: [[2], [2]]}
