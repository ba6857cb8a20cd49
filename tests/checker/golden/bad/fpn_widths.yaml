format: 1
extends: ../base
nodes:
  low: {op: fpn_level, in: {lateral: fine, above: coarse}, channels: 8}
  levels: {in: [low, coarse]}
