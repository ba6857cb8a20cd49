format: 1
doc: >-
  YOLOv3 (Redmon and Farhadi, 2018). Three scales, logistic objectness and independent classes.
  Follows Darknet's yolov3.cfg, and loads its weights.
params: {w2: 128, w3: 256, w4: 512, w5: 1024}

nodes:
  body: {use: parts/darknet53, w2: $w2, w3: $w3, w4: $w4, w5: $w5}
  p5: {use: parts/darknet_pair, in: body.c5, narrow: $w4, wide: $w5, repeat: 3}
  up4: {use: parts/darknet_merge, in: {above: p5.narrow, lateral: body.c4}, channels: $w3}
  p4: {use: parts/darknet_pair, in: up4, narrow: $w3, wide: $w4, repeat: 3}
  up3: {use: parts/darknet_merge, in: {above: p4.narrow, lateral: body.c3}, channels: $w2}
  p3: {use: parts/darknet_pair, in: up3, narrow: $w2, wide: $w3, repeat: 3}
  levels: {op: pyramid, in: [p3, p4, p5]}
  anchors:
    op: shape_anchors
    in: levels
    shapes: [[[10, 13], [16, 30], [33, 23]], [[30, 61], [62, 45], [59, 119]], [[116, 90], [156, 198], [373, 326]]]

  boxes: {op: box_head, in: {features: levels, priors: anchors}, kernel: 1, shared: false, coding: cell_offsets}
  objectness: {op: score_head, in: {features: levels, priors: anchors}, kernel: 1, shared: false, prior: 0.01}
  logits: {op: class_head, in: {features: levels, priors: anchors}, kernel: 1, shared: false, prior: 0.1}

  match: {op: shape_assigner, in: {priors: anchors, truth: truth}, keep_classes: true}
  lenient: {op: ignore_overlaps, in: {match: match, boxes: boxes}, iou: 0.7}
  center_loss: {op: offset_loss, in: {boxes: boxes, match: match}, weigh_by: smallness, divide_by: images}
  size_loss: {op: squared_loss, in: {boxes: boxes, match: match}, of: size, weigh_by: smallness, divide_by: images}
  object_loss: {op: bce_loss, in: {logits: objectness, match: lenient}, divide_by: images}
  class_loss: {op: bce_loss, in: {logits: logits, match: match}, negatives: false, divide_by: images}

  best: {op: top_k, in: {scores: logits, boxes: boxes, quality: objectness}, combine: product, threshold_on: final, threshold: 0.005}
  kept: {op: nms, in: best, iou: 0.45, keep: 100}

losses: {center_loss: 1, size_loss: 1, object_loss: 1, class_loss: 1}
outputs: {detections: kept}
input: {long_side: 416, fit: letterbox, mean: [0, 0, 0], std: [1, 1, 1]}

train:
  min_steps: 4000
  batch: 16
  optimizer: sgd
  lr: 1e-3
  lr_batch: 64
  weight_decay: 5e-4
  clip_norm: 1000
  warmup_power: 4
  schedule: steps
  drops: [0.8, 0.9]
  multi_scale: {least: 0.77, most: 1.46, every: 10}    # 320 to 608
  augment: [{op: jitter, share: 0.3}, {op: flip}, {op: hsv}]
