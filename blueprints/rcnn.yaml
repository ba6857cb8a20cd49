format: 1
doc: >-
  R-CNN (Girshick et al., 2014). A CNN on each of 2000 warped regions, trained in three stages with
  three labelling rules. Follows the authors' code, with the VGG-16 of the paper's last version.
params: {backbone: vgg16.tv_in1k, proposals: regions}

nodes:
  candidates: {op: with_truth, in: {regions: $proposals, truth: truth}}

  # Stage 1: fine-tune the CNN as a classifier of regions. Its softmax is then thrown away.
  tune_match: {op: iou_assigner, in: {priors: candidates, truth: truth}, positive: 0.5, best: none}
  sample: {op: balanced_sampler, in: tune_match, count: 64, positive_share: 0.25}
  sampled: {op: pick_regions, in: {regions: candidates, match: sample}}
  tuned: {share: cnn, in: sampled}
  softmax: {op: class_head, in: {features: tuned.fc7, priors: sampled}, activation: softmax, prior: 0.25}
  tune_loss: {op: softmax_loss, in: {logits: softmax, match: sampled.match}, divide_by: assigned}

  rois: {op: by_mode, in: {train: candidates, predict: $proposals}}
  cnn: {use: parts/region_cnn, in: rois, backbone: $backbone}

  # Stage 2: an SVM for each class. Only the true boxes are positives.
  margins: {op: class_head, in: {features: cnn.fc7, priors: rois}, activation: margin}
  svm_match: {op: iou_assigner, in: {priors: candidates, truth: truth}, positive: 1, negative: 0.3, best: none, per_class: true}
  svm_loss: {op: hinge_loss, in: {logits: margins, match: svm_match}, positive_weight: 2}

  # Stage 3: ridge regression from the regions that are already close.
  boxes: {op: box_head, in: {features: cnn.pool5, priors: rois}, per_class: true}
  box_match: {op: iou_assigner, in: {priors: candidates, truth: truth}, positive: 0.6, best: none}
  box_loss: {op: squared_loss, in: {boxes: boxes, match: box_match}}

  best: {op: top_k, in: {scores: margins, boxes: boxes}, per_level: 4000, threshold: -1.1}
  kept: {op: nms, in: best, iou: 0.3, keep: 100}

losses: {tune_loss: 1, svm_loss: 1, box_loss: 1}
outputs: {detections: kept}
input: {long_side: 512, regions: {op: selective_search, count: 2000}}

train:
  min_steps: 1000
  batch: 2
  optimizer: sgd
  lr: 1e-3
  lr_batch: 2
  bias_lr_factor: 2
  weight_decay: 5e-4
  schedule: steps
  augment: [{op: flip}]
  stages:
    tune: {losses: [tune_loss]}
    svm: {losses: [svm_loss], solver: svm, cost: 0.001}
    regression: {losses: [box_loss], solver: ridge, penalty: 1000}
