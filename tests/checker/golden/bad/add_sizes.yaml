format: 1
extends: ../base
nodes:
  up: {op: upsample, in: coarse}
  sum: {op: add, in: [fine, up]}
  levels: {in: [sum, coarse]}
input: {multiple: 8}
