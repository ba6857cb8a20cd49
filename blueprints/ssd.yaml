format: 1
doc: >-
  SSD300 (Liu et al., 2016). 8732 default boxes on six maps, and hard-negative mining. Follows the authors'
  Pascal VOC model, but fc6 and fc7 start at random and difficult objects are not trained on.
params: {backbone: vgg16.tv_in1k}

nodes:
  body: {op: backbone, in: image, name: $backbone, ceil_pooling: true}
  conv4: {op: l2_norm, in: body.c3, scale: 20}
  pool5: {op: max_pool, in: body.c4, kernel: 3, stride: 1}
  fc6: {op: conv, in: pool5, channels: 1024, dilation: 6, activation: relu}
  fc7: {op: conv, in: fc6, kernel: 1, activation: relu}
  conv8: {use: parts/squeezed_conv, in: fc7, narrow: 256, wide: 512, stride: 2}
  conv9: {use: parts/squeezed_conv, in: conv8, stride: 2}
  conv10: {use: parts/squeezed_conv, in: conv9, padded: false}
  conv11: {use: parts/squeezed_conv, in: conv10, padded: false}
  levels: {op: pyramid, in: [conv4, fc7, conv8, conv9, conv10, conv11]}
  priors:
    op: default_boxes
    in: levels
    scales: [0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05]
    ratios: [[2], [2, 3], [2, 3], [2, 3], [2], [2]]

  logits: {op: class_head, in: {features: levels, priors: priors}, shared: false, activation: softmax}
  boxes: {op: box_head, in: {features: levels, priors: priors}, shared: false, center_weight: 10, size_weight: 5}

  match: {op: iou_assigner, in: {priors: priors, truth: truth}, positive: 0.5, best: one}
  mined: {op: hard_negatives, in: {match: match, logits: logits}, ratio: 3}
  class_loss: {op: softmax_loss, in: {logits: logits, match: mined}}
  box_loss: {op: smooth_l1_loss, in: {boxes: boxes, match: match}, beta: 1}

  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_class: 400, threshold: 0.01}
  kept: {op: nms, in: best, iou: 0.45, keep: 200}

losses: {class_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {long_side: 300, fit: stretch}

train:
  min_steps: 2000
  batch: 32
  optimizer: sgd
  lr: 1e-3
  lr_batch: 32
  weight_decay: 5e-4
  schedule: steps
  drops: [0.67, 0.83]
  augment: [{op: color_jitter, hue: 0.05}, {op: zoom_out}, {op: overlap_crop}, {op: flip}]
