format: 1
extends: ../two_stage
outputs: {proposals: boxes}
