format: 1
doc: A small point detector with a body of plain convolutions. Learns `shapes` in a minute, with no download.

nodes:
  c1: {op: conv, in: image, channels: 16, stride: 2, norm: batch, activation: relu}
  c2: {op: conv, in: c1, channels: 32, stride: 2, norm: batch, activation: relu}
  c3: {op: conv, in: c2, channels: 48, stride: 2, norm: batch, activation: relu}
  fine: {op: conv, in: c3, norm: batch, activation: relu}
  c4: {op: conv, in: fine, channels: 64, stride: 2, norm: batch, activation: relu}
  coarse: {op: conv, in: c4, norm: batch, activation: relu}

  p4: {op: fpn_level, in: {lateral: coarse}, channels: 48}
  p3: {op: fpn_level, in: {lateral: fine, above: p4.merged}}
  levels: {op: pyramid, in: [p3, p4]}
  points: {op: point_generator, in: levels}

  tower: {op: tower, in: levels, depth: 2, norm: group}
  logits: {op: class_head, in: {features: tower, priors: points}}
  boxes: {op: box_head, in: {features: tower, priors: points}, coding: distances}

  match: {op: point_assigner, in: {priors: points, truth: truth}, bounds: [32], radius: 1.5}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}, kind: giou}

  best: {op: top_k, in: {scores: logits, boxes: boxes}}
  kept: {op: nms, in: best, iou: 0.5}

losses: {class_loss: 1, box_loss: 2}
outputs: {detections: kept}
input: {long_side: 128}
train: {batch: 16, lr: 4e-3, augment: [{op: flip}]}
