format: 1
doc: Classification with localisation. A classifier with a box output finds one object an image.
params: {backbone: vgg16.tv_in1k}

nodes:
  body: {op: backbone, in: image, name: $backbone}
  fc: {op: embedding, in: body, name: $backbone, dropout: 0.5}
  whole: {op: point_generator, in: fc}    # `fc` is one cell, so its one prior is the whole image
  logits: {op: class_head, in: {features: fc, priors: whole}, kernel: 1, activation: softmax, prior: 0.9}
  boxes: {op: box_head, in: {features: fc, priors: whole}, kernel: 1}

  match: {op: iou_assigner, in: {priors: whole, truth: truth}}    # the largest object
  class_loss: {op: softmax_loss, in: {logits: logits, match: match}, divide_by: images}
  box_loss: {op: l1_loss, in: {boxes: boxes, match: match}}

  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_level: 1, threshold: 0}

losses: {class_loss: 1, box_loss: 1}
outputs: {detections: best}
input: {long_side: 224, fit: stretch}
train: {min_steps: 1000, batch: 32, optimizer: sgd, lr: 1e-3, lr_batch: 32, weight_decay: 5e-4, augment: [{op: flip}]}
