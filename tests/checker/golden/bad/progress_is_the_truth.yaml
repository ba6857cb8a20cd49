format: 1
extends: ../cells
nodes:
  prior_loss: {in: {boxes: boxes, match: match, progress: truth}}
