format: 1
extends: ../base
nodes:
  body: {op: backbone, in: image, name: test_resnet}
  fine: {in: body.c7, stride: 1}
