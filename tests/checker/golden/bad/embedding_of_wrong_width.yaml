format: 1
extends: ../fixed
nodes:
  fc: {name: vgg11}
