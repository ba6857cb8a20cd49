format: 1
extends: yolov2
doc: >-
  YOLO9000 (Redmon and Farhadi, 2017). Classes form a tree, and images with a class but no boxes train it too.
  Give it one with `classes: {tree: ...}`. Follows Darknet's yolo9000.cfg, but descends by the paper's rule.

nodes:
  deep: null
  fine: null
  stacked: null
  joined: null
  features: null
  anchors: {in: body, shapes: [[[0.77871, 1.14074], [3.00525, 4.31277], [9.22725, 9.61974]]]}
  boxes: {in: {features: body, priors: anchors}}
  objectness: {in: {features: body, priors: anchors}}
  logits: {in: {features: body, priors: anchors}, activation: tree, background: null}

  labelled: {op: likeliest_prior, in: {match: lenient, logits: logits, objectness: objectness}}
  object_loss: {in: {logits: objectness, match: labelled.objectness}}
  class_loss: {in: {logits: logits, match: labelled.classes}}

  chosen: {op: tree_descent, in: logits, threshold: 0.5}
  best: {in: {scores: chosen, boxes: boxes, quality: objectness}}

input: {long_side: 544}
train: {mix: [1, 4], multi_scale: {least: 0.59, most: 1.12}, augment: [{op: jitter}, {op: flip}, {op: hsv}]}
