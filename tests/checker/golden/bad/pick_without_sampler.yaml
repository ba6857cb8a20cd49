format: 1
extends: ../two_stage
nodes:
  sample: null
  sampled: {in: {regions: candidates, match: match}}
