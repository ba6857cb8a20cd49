format: 1
extends: ../base
input: {long_side: 10, mean: [0.5]}
