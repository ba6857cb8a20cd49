format: 1
doc: A one-stage detector of "any object", whose detections are the regions of a second stage.
inputs: [levels]
params:
  sizes: [[128, 256, 512]]
  before_nms: {train: 12000, predict: 6000}
  after_nms: {train: 2000, predict: 300}
  min_side: 16
  inside_only: true
  round: false
  offset: 0.5
  spacing: stride

nodes:
  anchors:
    op: anchor_generator
    in: levels
    sizes: $sizes
    ratios: [0.5, 1, 2]
    round: $round
    offset: $offset
    spacing: $spacing
  tower: {op: tower, in: levels, depth: 1}
  objectness: {op: score_head, in: {features: tower, priors: anchors}, kernel: 1}
  boxes: {op: box_head, in: {features: tower, priors: anchors}, kernel: 1}

  match: {op: iou_assigner, in: {priors: anchors, truth: truth}, positive: 0.7, negative: 0.3, inside_only: $inside_only}
  sample: {op: balanced_sampler, in: match, count: 256, positive_share: 0.5}
  object_loss: {op: bce_loss, in: {logits: objectness, match: sample}, divide_by: assigned}
  box_loss: {op: smooth_l1_loss, in: {boxes: boxes, match: sample}, beta: 0.1111111, divide_by: assigned}

  best: {op: top_k, in: {scores: objectness, boxes: boxes}, per_level: $before_nms, threshold: 0, min_side: $min_side}
  kept: {op: nms, in: best, iou: 0.7, among: level, keep: $after_nms}

losses: {object_loss: 1, box_loss: 1}
outputs: {proposals: kept}
