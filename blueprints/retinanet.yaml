format: 1
doc: >-
  RetinaNet (Lin et al., 2017). Dense anchors, towers shared over the levels, focal loss.
  Follows the paper, with P6 from C5, but has an L1 box loss and fan-in initialisation.
params: {backbone: resnet50.tv_in1k, width: 256, depth: 4}

nodes:
  body: {op: backbone, in: image, name: $backbone, freeze: c2, norm: frozen}

  p5: {op: fpn_level, in: {lateral: body.c5}, channels: $width}
  p4: {op: fpn_level, in: {lateral: body.c4, above: p5.merged}}
  p3: {op: fpn_level, in: {lateral: body.c3, above: p4.merged}}
  p6: {op: conv, in: body.c5, channels: $width, stride: 2}
  p7: {op: conv, in: p6, stride: 2, before: relu}
  levels: {op: pyramid, in: [p3, p4, p5, p6, p7]}
  anchors: {op: anchor_generator, in: levels, size_per_stride: 4, octave_steps: 3, ratios: [0.5, 1, 2]}

  class_tower: {op: tower, in: levels, depth: $depth}
  box_tower: {op: tower, in: levels, depth: $depth}
  logits: {op: class_head, in: {features: class_tower, priors: anchors}, prior: 0.01}
  boxes: {op: box_head, in: {features: box_tower, priors: anchors}, coding: deltas}

  match: {op: iou_assigner, in: {priors: anchors, truth: truth}, positive: 0.5, negative: 0.4}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}, alpha: 0.25, gamma: 2}
  box_loss: {op: l1_loss, in: {boxes: boxes, match: match}}

  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_level: 1000, threshold: 0.05}
  kept: {op: nms, in: best, iou: 0.5, keep: 100}

losses: {class_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {short_side: 800, long_side: 1333}

train:
  min_steps: 1000
  batch: 16
  optimizer: sgd
  lr: 0.01
  weight_decay: 1e-4
  schedule: steps
  augment: [{op: flip}]
