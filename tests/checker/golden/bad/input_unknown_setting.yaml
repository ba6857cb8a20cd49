format: 1
extends: ../base
input: {longside: 320}
