format: 1
extends: ../fixed
nodes:
  anchors: {scales: [0.2, 0.4, 0.7]}
