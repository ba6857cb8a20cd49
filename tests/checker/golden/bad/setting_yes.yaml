format: 1
extends: ../base
nodes:
  tower: {shared: yes}
