format: 1
params: {width: 16}
nodes:
  stem: {op: conv, in: image, channels: 8, kernel: 5, stride: 4, norm: batch, activation: relu}
  fine: {op: conv, in: stem, channels: $width, stride: 2, norm: batch, activation: relu}
  coarse: {op: conv, in: fine, stride: 2, norm: batch, activation: relu}
  levels: {op: pyramid, in: [fine, coarse]}
  points: {op: point_generator, in: levels}
  tower: {op: tower, in: levels, depth: 1, norm: group}
  logits: {op: class_head, in: {features: tower, priors: points}, prior: 0.1}
  boxes: {op: box_head, in: {features: tower, priors: points}, coding: distances}
  match: {op: point_assigner, in: {priors: points, truth: truth}, bounds: [24]}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_level: 50}
  kept: {op: nms, in: best, keep: 20}
losses: {class_loss: 1, box_loss: 2}
outputs: {detections: kept}
input: {long_side: 96}
train: {epochs: 3, batch: 4, lr: 5e-3, augment: [{op: flip}, {op: zoom}, {op: color_jitter}]}
