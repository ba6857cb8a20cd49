format: 1
doc: "Sound, and uses the whole language: a backbone, parts, repeat, share and both kinds of by-mode choice."
classes: [no, "010", traffic light]
nodes:
  body: {op: backbone, in: image, name: test_resnet, freeze: c1}
  top: {op: fpn_level, in: {lateral: body.c4}, channels: 4}
  low: {op: fpn_level, in: {lateral: body.c3, above: top.merged}}
  block: {use: parts/residual, in: low, repeat: 2}
  twin: {share: block, in: top}
  up: {op: upsample, in: twin}
  sum: {op: add, in: [block, up]}
  levels: {op: pyramid, in: [sum, twin]}
  points: {op: point_generator, in: levels}
  tower: {op: tower, in: levels, depth: 1, norm: group}
  again: {share: tower, in: tower}
  logits: {op: class_head, in: {features: tower, priors: points}, activation: softmax, prior: 0.5}
  rank: {op: score_head, in: {features: again, priors: points}}
  boxes: {op: box_head, in: {features: again, priors: points}, coding: distances}
  match: {op: point_assigner, in: {priors: points, truth: truth}, bounds: [24]}
  class_loss: {op: softmax_loss, in: {logits: logits, match: match}}
  rank_loss: {op: bce_loss, in: {logits: rank, match: match}, target: quality}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}}
  code_loss: {op: smooth_l1_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes, quality: rank}, per_level: 30}
  chosen: {op: by_mode, in: {train: levels, predict: best}}
  kept: {op: nms, in: chosen, keep: {train: 20, predict: 10}}
losses: {class_loss: 1, rank_loss: 0.5, box_loss: 2, code_loss: 1e-2}
outputs: {detections: kept, features: top.merged}
input: {long_side: 96}
train: {lr: 1e-4, augment: [{op: flip}, {op: zoom, most: 2}]}
