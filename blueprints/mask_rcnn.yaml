format: 1
extends: faster_rcnn_fpn
doc: Mask R-CNN (He et al., 2017). A branch predicts a mask for each detection's own class. Follows Detectron.

nodes:
  positives: {op: pick_regions, in: {regions: sampled, match: sampled.match}, only: positives}
  objects: {op: by_mode, in: {train: positives, predict: kept}}
  mask_features: {op: roi_align, in: {features: levels, regions: objects}, size: 14, aligned: false}
  mask_tower: {op: conv, in: mask_features, activation: relu, repeat: 4}
  enlarged: {op: deconv, in: mask_tower, activation: relu}
  masks: {op: mask_head, in: {features: enlarged, regions: objects}}
  mask_loss: {op: mask_loss, in: {masks: masks, match: positives.match}}

losses: {mask_loss: 1}
outputs: {masks: masks}
