format: 1
extends: small/yolov3
doc: YOLOv3 on a timm backbone.
nodes:
  body: {op: backbone, in: image, name: resnet18.a1_in1k}
input: {mean: null, std: null}
