format: 1
extends: yolov3
doc: YOLOv3 on seven convolutions and two scales. Follows Darknet's yolov3-tiny.cfg, and loads its weights.

nodes:
  body: {use: parts/darknet_tiny}
  p5: {narrow: $w3, wide: $w4, repeat: null}
  up4: {channels: $w2}
  p4: {use: parts/darknet_conv, in: up4, channels: $w3}
  up3: null
  p3: null
  levels: {in: [p4, p5]}
  anchors: {shapes: [[[10, 14], [23, 27], [37, 58]], [[81, 82], [135, 169], [344, 319]]]}
