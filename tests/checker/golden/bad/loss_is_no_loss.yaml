format: 1
extends: ../base
losses: {logits: 1}
