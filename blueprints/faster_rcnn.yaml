format: 1
extends: fast_rcnn
doc: >-
  Faster R-CNN (Ren et al., 2015). A small network on the same features proposes the regions. Follows the
  authors' joint training, with continuous pixels and unrounded anchors.
params: {proposals: rpn}

nodes:
  rpn: {use: parts/proposal_network, in: body.c4}
  match: {negative_from: 0}
  sample: {count: 128}
  boxes: {standardize: false, center_weight: 10, size_weight: 5}

outputs: {proposals: rpn}
input: {regions: null}
train: {stages: null}
