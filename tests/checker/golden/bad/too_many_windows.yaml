format: 1
extends: ../staged
nodes:
  windows: {sizes: [0.01], step: 0.1}
