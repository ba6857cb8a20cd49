format: 1
extends: ../two_stage
nodes:
  sampled: {in: {regions: rpn, match: sample}}
