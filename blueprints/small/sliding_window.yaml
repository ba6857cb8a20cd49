format: 1
extends: small/rcnn
doc: The small R-CNN with about 200 square windows in place of selective search.
params: {proposals: windows}
nodes:
  windows: {op: sliding_windows, sizes: [0.19, 0.28, 0.42], step: 0.45}
input: {regions: null}
