format: 1
extends: ../base
nodes:
  top: {op: fpn_level, in: coarse}
  levels: {in: [fine, top]}
