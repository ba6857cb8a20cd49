format: 1
doc: >-
  FCOS (Tian et al., 2019). No anchors: each point predicts its distances to a box's sides, and a
  centre-ness that ranks it. Follows the base recipe of the authors' code.
params: {backbone: resnet50.tv_in1k, width: 256, depth: 4}

nodes:
  body: {op: backbone, in: image, name: $backbone, freeze: c2, norm: frozen}

  p5: {op: fpn_level, in: {lateral: body.c5}, channels: $width}
  p4: {op: fpn_level, in: {lateral: body.c4, above: p5.merged}}
  p3: {op: fpn_level, in: {lateral: body.c3, above: p4.merged}}
  p6: {op: conv, in: p5, stride: 2}
  p7: {op: conv, in: p6, stride: 2, before: relu}
  levels: {op: pyramid, in: [p3, p4, p5, p6, p7]}
  points: {op: point_generator, in: levels}

  class_tower: {op: tower, in: levels, depth: $depth, norm: group}
  box_tower: {op: tower, in: levels, depth: $depth, norm: group}
  logits: {op: class_head, in: {features: class_tower, priors: points}, prior: 0.01}
  centerness: {op: score_head, in: {features: class_tower, priors: points}}
  boxes:
    op: box_head
    in: {features: box_tower, priors: points}
    coding: distances
    unit: pixel
    level_scale: true

  match: {op: point_assigner, in: {priors: points, truth: truth}}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}, alpha: 0.25, gamma: 2}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}, kind: log_iou, weigh_by: quality}
  centerness_loss: {op: bce_loss, in: {logits: centerness, match: match}, target: quality, negatives: false}

  best: {op: top_k, in: {scores: logits, boxes: boxes, quality: centerness}, per_level: 1000, threshold: 0.05}
  kept: {op: nms, in: best, iou: 0.6, keep: 100}

losses: {class_loss: 1, box_loss: 1, centerness_loss: 1}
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
