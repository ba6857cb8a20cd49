format: 1
doc: The smallest detector whose heads see the whole image.
nodes:
  stem: {op: conv, in: image, channels: 4, stride: 16}
  local: {op: locally_connected, in: stem, channels: 2}
  fc: {op: linear, in: local, channels: 8}
  dropped: {op: dropout, in: fc}
  cells: {op: point_generator, in: stem}
  pairs: {op: point_generator, in: stem, per_cell: 2}
  classes: {op: class_head, in: {features: dropped, priors: cells}, activation: linear}
  confidence: {op: score_head, in: {features: dropped, priors: pairs}, activation: linear}
  boxes: {op: box_head, in: {features: dropped, priors: pairs}, coding: cell_roots}
  match: {op: responsible_assigner, in: {boxes: boxes, truth: truth}}
  cell_match: {op: per_cell, in: {match: match, cells: cells}}
  box_loss: {op: squared_loss, in: {boxes: boxes, match: match}}
  object_loss: {op: squared_score_loss, in: {logits: confidence, match: match}, target: quality}
  class_loss: {op: squared_score_loss, in: {logits: classes, match: cell_match}}
  spread: {op: per_prior, in: {scores: classes, priors: pairs}}
  best: {op: top_k, in: {scores: spread, boxes: boxes, quality: confidence}}
  kept: {op: nms, in: best}
losses: {box_loss: 1, object_loss: 1, class_loss: 1}
outputs: {detections: kept}
input: {long_side: 64, fit: stretch}
