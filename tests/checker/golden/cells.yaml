format: 1
doc: The smallest detector with anchors by shape, a passthrough, a tree, and several input sizes.
nodes:
  fine: {op: conv, in: image, channels: 4, stride: 8}
  coarse: {op: conv, in: fine, stride: 2, groups: 2}
  stacked: {op: space_to_depth, in: fine, order: flat}
  joined: {op: concat, in: [stacked, coarse]}
  levels: {op: pyramid, in: [fine, joined]}
  anchors: {op: shape_anchors, in: levels, shapes: [[[8, 8], [12, 20]], [[30, 30]]]}
  logits: {op: class_head, in: {features: levels, priors: anchors}, shared: false, activation: tree}
  objectness: {op: score_head, in: {features: levels, priors: anchors}, shared: false}
  boxes: {op: box_head, in: {features: levels, priors: anchors}, shared: false, coding: cell_offsets}
  match: {op: shape_assigner, in: {priors: anchors, truth: truth}, keep_classes: true}
  rescored: {op: predicted_iou, in: {match: match, boxes: boxes}}
  lenient: {op: ignore_overlaps, in: {match: rescored, boxes: boxes}}
  labelled: {op: likeliest_prior, in: {match: lenient, logits: logits, objectness: objectness}}
  class_loss: {op: softmax_loss, in: {logits: logits, match: labelled.classes}}
  object_loss: {op: squared_score_loss, in: {logits: objectness, match: labelled.objectness}}
  center_loss: {op: offset_loss, in: {boxes: boxes, match: match}, weigh_by: smallness}
  prior_loss: {op: prior_loss, in: {boxes: boxes, match: match, progress: progress}}
  chosen: {op: tree_descent, in: logits}
  best: {op: top_k, in: {scores: chosen, boxes: boxes, quality: objectness}}
  kept: {op: nms, in: best}
losses: {class_loss: 1, object_loss: 1, center_loss: 1, prior_loss: 0.01}
outputs: {detections: kept}
input: {long_side: 96, fit: letterbox}
train: {multi_scale: {least: 0.7, most: 1.3}}
