format: 1
extends: ../cells
input: {multiple: 8}
