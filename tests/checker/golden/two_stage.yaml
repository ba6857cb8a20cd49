format: 1
doc: The smallest detector with a proposal network and masks.
nodes:
  fine: {op: conv, in: image, channels: 4, stride: 8, norm: batch, activation: relu}
  coarse: {op: conv, in: fine, stride: 2}
  levels: {op: pyramid, in: [fine, coarse]}
  rpn: {use: parts/proposal_network, in: levels, sizes: [16, 32], before_nms: 30, after_nms: 12, min_side: 1}
  candidates: {op: with_truth, in: {regions: rpn, truth: truth}}
  match: {op: iou_assigner, in: {priors: candidates, truth: truth}, best: none}
  sample: {op: balanced_sampler, in: match, count: 8}
  sampled: {op: pick_regions, in: {regions: candidates, match: sample}}
  rois: {op: by_mode, in: {train: sampled, predict: rpn}}
  pooled: {op: roi_align, in: {features: levels, regions: rois}, size: 3}
  fc: {op: linear, in: pooled, channels: 8}
  logits: {op: class_head, in: {features: fc, priors: rois}, activation: softmax, prior: 0.5}
  boxes: {op: box_head, in: {features: fc, priors: rois}, per_class: true}
  class_loss: {op: softmax_loss, in: {logits: logits, match: sampled.match}}
  box_loss: {op: l1_loss, in: {boxes: boxes, match: sampled.match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes}}
  kept: {op: nms, in: best, keep: 5}
  positives: {op: pick_regions, in: {regions: sampled, match: sampled.match}, only: positives}
  objects: {op: by_mode, in: {train: positives, predict: kept}}
  cut: {op: roi_align, in: {features: fine, regions: objects}, size: 4}
  enlarged: {op: deconv, in: cut, activation: relu}
  masks: {op: mask_head, in: {features: enlarged, regions: objects}}
  mask_loss: {op: mask_loss, in: {masks: masks, match: positives.match}}
losses: {class_loss: 1, box_loss: 1, mask_loss: 1}
outputs: {detections: kept, masks: masks}
input: {long_side: 96}
