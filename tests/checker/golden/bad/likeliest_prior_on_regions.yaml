format: 1
extends: ../staged
nodes:
  objectness: {op: score_head, in: {features: pool, priors: rois}}
  over_rois: {op: iou_assigner, in: {priors: rois, truth: truth}}
  rated: {op: class_head, in: {features: pool, priors: rois}}
  labelled: {op: likeliest_prior, in: {match: over_rois, logits: rated, objectness: objectness}}
