format: 1
extends: rcnn
doc: R-CNN with a fixed grid of windows in place of selective search.
params: {proposals: windows}
nodes:
  windows: {op: sliding_windows, sizes: [0.125, 0.18, 0.25, 0.35, 0.5, 0.7], ratios: [0.5, 1, 2], step: 0.5}
input: {regions: null}
