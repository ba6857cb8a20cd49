format: 1
doc: >-
  YOLO (Redmon et al., 2016). Fully connected layers predict two boxes and one set of classes for each of
  7x7 cells. Follows the paper; Darknet's yolov1.cfg differs, and can be imported.

nodes:
  body: {use: parts/extraction}
  fc: {op: linear, in: body, channels: 4096, activation: leaky_relu}
  dropped: {op: dropout, in: fc, probability: 0.5}
  cells: {op: point_generator, in: body}
  predictors: {op: point_generator, in: body, per_cell: 2}

  classes: {op: class_head, in: {features: dropped, priors: cells}, activation: linear}
  confidence: {op: score_head, in: {features: dropped, priors: predictors}, activation: linear, prior: 0.01}
  boxes: {op: box_head, in: {features: dropped, priors: predictors}, coding: cell_roots}

  match: {op: responsible_assigner, in: {boxes: boxes, truth: truth}}
  cell_match: {op: per_cell, in: {match: match, cells: cells}}
  box_loss: {op: squared_loss, in: {boxes: boxes, match: match}, divide_by: images}
  confidence_loss: {op: squared_score_loss, in: {logits: confidence, match: match}, target: quality, negative_weight: 0.5, divide_by: images}
  class_loss: {op: squared_score_loss, in: {logits: classes, match: cell_match}, negative_weight: 0, divide_by: images}

  shared_classes: {op: per_prior, in: {scores: classes, priors: predictors}}
  best: {op: top_k, in: {scores: shared_classes, boxes: boxes, quality: confidence}, combine: product, threshold_on: final, threshold: 0.001}
  kept: {op: nms, in: best, iou: 0.5, keep: 100}

losses: {box_loss: 5, confidence_loss: 1, class_loss: 1}
outputs: {detections: kept}
input: {long_side: 448, fit: stretch}

train:
  min_steps: 4000
  batch: 64
  optimizer: sgd
  lr: 5e-3
  lr_batch: 64
  weight_decay: 5e-4
  clip_norm: 100
  schedule: steps
  drops: [0.5, 0.75]
  augment: [{op: jitter}, {op: flip}, {op: hsv}]
