format: 1
doc: The smallest detector. Most of the bad blueprints are variants of it.
nodes:
  fine: {op: conv, in: image, channels: 4, stride: 8}
  coarse: {op: conv, in: fine, stride: 2}
  levels: {op: pyramid, in: [fine, coarse]}
  anchors: {op: anchor_generator, in: levels, sizes: [16, 32]}
  tower: {op: tower, in: levels, depth: 1}
  logits: {op: class_head, in: {features: tower, priors: anchors}}
  boxes: {op: box_head, in: {features: tower, priors: anchors}}
  match: {op: iou_assigner, in: {priors: anchors, truth: truth}}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}}
  box_loss: {op: l1_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes}}
  kept: {op: nms, in: best}
losses: {class_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {long_side: 96}
