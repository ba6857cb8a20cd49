format: 1
extends: ../two_stage
nodes:
  enlarged: {in: fine}
