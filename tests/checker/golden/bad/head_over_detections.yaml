format: 1
extends: ../base
nodes:
  again: {op: class_head, in: {features: tower, priors: kept}}
outputs: {again: again}
