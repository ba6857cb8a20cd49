format: 1
extends: ../base
nodes:
  box_loss: null
losses: {box_loss: null}
