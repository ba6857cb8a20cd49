format: 1
extends: ../base
nodes:
  fine: {kernel: 2}
  tower: {op: towers, in: levels}
  match: {in: {priors: anchor, truth: truth}}
  kept: {iou: 2, keeps: 1}
train: {batch: 0}
