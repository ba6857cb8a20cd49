format: 1
extends: ../staged
nodes:
  kept: {soft: gaussian}
