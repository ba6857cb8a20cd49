format: 1
extends: faster_rcnn
doc: >-
  Faster R-CNN on a feature pyramid (Lin et al., 2017). One anchor size a level, and each region reads the
  level that suits its size. Follows Detectron, but cuts the proposals of each image on its own.
params: {backbone: resnet50.tv_in1k, width: 256}

nodes:
  body: {freeze: c2, norm: frozen}
  p5: {op: fpn_level, in: {lateral: body.c5}, channels: $width}
  p4: {op: fpn_level, in: {lateral: body.c4, above: p5.merged}}
  p3: {op: fpn_level, in: {lateral: body.c3, above: p4.merged}}
  p2: {op: fpn_level, in: {lateral: body.c2, above: p3.merged}}
  p6: {op: max_pool, in: p5, kernel: 1, stride: 2}
  levels: {op: pyramid, in: [p2, p3, p4, p5]}
  rpn_levels: {op: pyramid, in: [p2, p3, p4, p5, p6]}

  rpn:
    in: rpn_levels
    sizes: [32, 64, 128, 256, 512]
    before_nms: {train: 2000, predict: 1000}
    after_nms: {train: 2000, predict: 1000}
    min_side: 0.001

  sample: {count: 512}
  pooled: {op: roi_align, in: {features: levels, regions: rois}, size: 7, aligned: false}
  fc: {op: linear, in: pooled, channels: 1024, repeat: 2}
  kept: {iou: 0.5}

input: {short_side: 800, long_side: 1333}
train: {batch: 16, lr: 0.02, lr_batch: 16, bias_lr_factor: 1, weight_decay: 1e-4, drops: [0.67, 0.89]}
