format: 1
extends: ../base
nodes:
  body: {op: backbone, in: fine, name: test_resnet}
  coarse: {in: body.c1}
