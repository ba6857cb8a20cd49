format: 1
extends: ../two_stage
input: {regions: {op: selective_search}}
