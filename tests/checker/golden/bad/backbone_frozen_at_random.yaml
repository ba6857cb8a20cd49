format: 1
extends: ../base
nodes:
  fine: {op: backbone, in: image, name: test_resnet, pretrained: false, norm: frozen}
