format: 1
doc: >-
  Fast R-CNN (Girshick, 2015). One backbone pass serves all regions, and one loss trains classes and boxes.
  Follows the authors' code.
params: {backbone: vgg16.tv_in1k, proposals: regions}

nodes:
  body: {op: backbone, in: image, name: $backbone, freeze: c1}

  candidates: {op: with_truth, in: {regions: $proposals, truth: truth}}
  match: {op: iou_assigner, in: {priors: candidates, truth: truth}, positive: 0.5, negative_from: 0.1, best: none}
  sample: {op: balanced_sampler, in: match, count: 64, positive_share: 0.25}
  sampled: {op: pick_regions, in: {regions: candidates, match: sample}}
  rois: {op: by_mode, in: {train: sampled, predict: $proposals}}

  pooled: {op: roi_pool, in: {features: body.c4, regions: rois}, size: 7}
  fc: {op: embedding, in: pooled, name: $backbone, dropout: 0.5}
  logits: {op: class_head, in: {features: fc, priors: rois}, activation: softmax, prior: 0.25}
  boxes: {op: box_head, in: {features: fc, priors: rois}, per_class: true, standardize: true}

  class_loss: {op: softmax_loss, in: {logits: logits, match: sampled.match}, divide_by: assigned}
  box_loss: {op: smooth_l1_loss, in: {boxes: boxes, match: sampled.match}, beta: 1, divide_by: assigned}

  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_level: 4000, threshold: 0.05}
  kept: {op: nms, in: best, iou: 0.3, keep: 100}

losses: {class_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {short_side: 600, long_side: 1000, regions: {op: selective_search, count: 2000}}

train:
  min_steps: 1000
  batch: 2
  optimizer: sgd
  lr: 1e-3
  lr_batch: 2
  bias_lr_factor: 2
  weight_decay: 5e-4
  schedule: steps
  drops: [0.75]
  augment: [{op: flip}]
  stages:
    measure: {losses: [box_loss], solver: statistics}
    learn: {losses: [class_loss, box_loss]}
