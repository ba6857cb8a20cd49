format: 1
extends: ../base
nodes:
  top: {op: fpn_level, in: {lateral: coarse, above: fine}}
  levels: {in: [fine, top]}
