format: 1
extends: ../cells
nodes:
  labelled: {in: {match: lenient, logits: objectness, objectness: objectness}}
