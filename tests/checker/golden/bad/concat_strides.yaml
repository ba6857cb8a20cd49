format: 1
extends: ../cells
nodes:
  joined: {in: [fine, coarse]}
