format: 1
doc: The smallest classifier.
nodes:
  stem: {op: conv, in: image, channels: 3, stride: 8}
  pooled: {op: global_pool, in: stem}
  whole: {op: point_generator, in: pooled}
  label: {op: class_head, in: {features: pooled, priors: whole}, activation: softmax, background: false}
  match: {op: image_label, in: {priors: whole, truth: truth}}
  class_loss: {op: softmax_loss, in: {logits: label, match: match}}
  best: {op: top_classes, in: label}
losses: {class_loss: 1}
outputs: {classes: best}
input: {long_side: 64, fit: stretch}
