format: 1
extends: ../base
losses: null
