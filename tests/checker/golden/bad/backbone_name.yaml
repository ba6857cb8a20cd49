format: 1
extends: ../base
nodes:
  fine: {op: backbone, in: image, name: resnet_50}
