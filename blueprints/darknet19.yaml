format: 1
doc: >-
  Darknet-19 as a classifier of image folders. Train it, tune it with `--size 448`, then give it to a
  detector with `--weights`. Pooling comes before the last 1x1 convolution, which gives the same function.

nodes:
  body: {use: parts/darknet19}
  pooled: {op: global_pool, in: body}
  whole: {op: point_generator, in: pooled}
  label: {op: class_head, in: {features: pooled, priors: whole}, kernel: 1, activation: softmax, background: false}

  match: {op: image_label, in: {priors: whole, truth: truth}}
  class_loss: {op: softmax_loss, in: {logits: label, match: match}}
  best: {op: top_classes, in: label, keep: 5}

losses: {class_loss: 1}
outputs: {classes: best}
input: {long_side: 224, fit: stretch, mean: [0, 0, 0], std: [1, 1, 1]}

train:
  min_steps: 2000
  batch: 128
  optimizer: sgd
  lr: 0.1
  lr_batch: 128
  weight_decay: 5e-4
  warmup_power: 4
  augment: [{op: jitter}, {op: flip}, {op: hsv}]
