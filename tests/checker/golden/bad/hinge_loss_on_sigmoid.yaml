format: 1
extends: ../staged
nodes:
  margins: {activation: sigmoid}
  best: {threshold: 0}
