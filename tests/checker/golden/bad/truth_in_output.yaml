format: 1
extends: ../base
outputs: {assigned: match}
