format: 1
doc: The smallest detector with a network on each region, and a stage of every kind.
nodes:
  windows: {op: sliding_windows, sizes: [0.3, 0.5]}
  candidates: {op: with_truth, in: {regions: windows, truth: truth}}
  rois: {op: by_mode, in: {train: candidates, predict: windows}}
  crops: {op: warp, in: rois, size: 16, context: 2}
  cnn: {op: conv, in: crops, channels: 8, stride: 2, activation: relu}
  pool: {op: max_pool, in: cnn}
  fc: {op: linear, in: pool, channels: 16}
  match: {op: iou_assigner, in: {priors: candidates, truth: truth}, best: none}
  softmax: {op: class_head, in: {features: fc, priors: rois}, activation: softmax}
  tune_loss: {op: softmax_loss, in: {logits: softmax, match: match}}
  margins: {op: class_head, in: {features: fc, priors: rois}, activation: margin}
  svm_match: {op: iou_assigner, in: {priors: candidates, truth: truth}, positive: 1, negative: 0.3, best: none, per_class: true}
  svm_loss: {op: hinge_loss, in: {logits: margins, match: svm_match}, positive_weight: 2}
  boxes: {op: box_head, in: {features: pool, priors: rois}, per_class: true, standardize: true}
  box_loss: {op: squared_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: margins, boxes: boxes}, threshold: -1.1}
  kept: {op: nms, in: best, iou: 0.3, keep: 20}
losses: {tune_loss: 1, svm_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {long_side: 96}
train:
  epochs: 2
  batch: 4
  lr: 1e-2
  augment: [{op: flip}]
  stages:
    measure: {losses: [box_loss], solver: statistics}
    tune: {losses: [tune_loss]}
    svm: {losses: [svm_loss], solver: svm, cost: 0.01}
    regression: {losses: [box_loss], solver: ridge, penalty: 10}
