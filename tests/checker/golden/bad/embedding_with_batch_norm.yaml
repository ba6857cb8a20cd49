format: 1
extends: ../fixed
nodes:
  coarse: {channels: 960}
  fc: {name: mobilenetv4_conv_small}
