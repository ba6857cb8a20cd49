format: 1
extends: ../base
losses: {clas_loss: 2}
