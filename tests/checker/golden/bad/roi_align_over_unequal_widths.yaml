format: 1
extends: ../two_stage
nodes:
  wide: {op: conv, in: coarse, channels: 6}
  both: {op: pyramid, in: [fine, wide]}
  pooled: {in: {features: both, regions: rois}}
