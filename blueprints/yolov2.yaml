format: 1
doc: >-
  YOLOv2 (Redmon and Farhadi, 2017). Five clustered anchors, offsets held inside their cell, and a
  passthrough of finer features. Follows Darknet's yolov2.cfg, and loads its weights.
params: {width: 1024, passthrough: 64}

nodes:
  body: {use: parts/darknet19}
  deep: {use: parts/darknet_conv, in: body, channels: $width, repeat: 2}
  fine: {use: parts/darknet_conv, in: body.c4, channels: $passthrough, kernel: 1}
  stacked: {op: space_to_depth, in: fine, order: flat}
  joined: {op: concat, in: [stacked, deep]}
  features: {use: parts/darknet_conv, in: joined, channels: $width}
  anchors:
    op: shape_anchors
    in: features
    unit: stride
    shapes: [[[0.57273, 0.677385], [1.87446, 2.06253], [3.33843, 5.47434], [7.88282, 3.52778], [9.77052, 9.16828]]]

  boxes: {op: box_head, in: {features: features, priors: anchors}, kernel: 1, coding: cell_offsets}
  objectness: {op: score_head, in: {features: features, priors: anchors}, kernel: 1, prior: 0.05}
  logits: {op: class_head, in: {features: features, priors: anchors}, kernel: 1, activation: softmax, background: false}

  match: {op: shape_assigner, in: {priors: anchors, truth: truth}}
  rescored: {op: predicted_iou, in: {match: match, boxes: boxes}}
  lenient: {op: ignore_overlaps, in: {match: rescored, boxes: boxes}, iou: 0.6}
  box_loss: {op: squared_loss, in: {boxes: boxes, match: match}, weigh_by: smallness, divide_by: images}
  prior_loss: {op: prior_loss, in: {boxes: boxes, match: match, progress: progress}, until: 12800, divide_by: images}
  object_loss: {op: squared_score_loss, in: {logits: objectness, match: lenient}, target: quality, positive_weight: 5, divide_by: images}
  class_loss: {op: softmax_loss, in: {logits: logits, match: match}, divide_by: images}

  best: {op: top_k, in: {scores: logits, boxes: boxes, quality: objectness}, combine: product, threshold_on: final, threshold: 0.005}
  kept: {op: nms, in: best, iou: 0.45, keep: 100}

losses: {box_loss: 1, prior_loss: 0.01, object_loss: 1, class_loss: 1}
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
