format: 1
extends: ../staged
nodes:
  crops: {context: 8}
