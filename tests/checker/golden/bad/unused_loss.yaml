format: 1
extends: ../base
losses: {box_loss: null}
