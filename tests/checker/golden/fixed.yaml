format: 1
doc: The smallest detector on an input of fixed size.
nodes:
  stem: {op: conv, in: image, channels: 4, stride: 4}
  pool: {op: max_pool, in: stem, kernel: 3, stride: 4}
  fine: {op: l2_norm, in: pool, scale: 2}
  coarse: {op: conv, in: pool, padded: false}
  fc: {op: embedding, in: coarse, name: test_resnet, pretrained: false}
  whole: {op: linear, in: fc, channels: 4}
  levels: {op: pyramid, in: [fine, coarse, whole]}
  anchors: {op: default_boxes, in: levels, scales: [0.2, 0.4, 0.7, 1], ratios: [[2], [2, 3], []]}
  logits: {op: class_head, in: {features: levels, priors: anchors}, activation: softmax, shared: false, prior: 0.5}
  boxes: {op: box_head, in: {features: levels, priors: anchors}, shared: false}
  match: {op: iou_assigner, in: {priors: anchors, truth: truth}, best: one}
  hard: {op: hard_negatives, in: {match: match, logits: logits}}
  class_loss: {op: softmax_loss, in: {logits: logits, match: hard}}
  box_loss: {op: smooth_l1_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_class: 10}
  kept: {op: nms, in: best, soft: linear, keep: 10}
losses: {class_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {long_side: 75, fit: stretch}
