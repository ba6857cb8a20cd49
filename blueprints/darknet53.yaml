format: 1
extends: darknet19
doc: Darknet-53 as a classifier of image folders, to pre-train the body of `yolov3`.
nodes:
  body: {use: parts/darknet53}
