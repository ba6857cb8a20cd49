format: 1
extends: ssd
doc: SSD300 as torchvision's `ssd300_vgg16` has it. The COCO sizes, clipped, and pixels at their 8-bit scale.
nodes:
  body: {freeze: c0}
  priors: {scales: [0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05], clip: true}
  best: {min_side: 0}
input: {antialias: false, mean: [0.48235, 0.45882, 0.40784], std: [0.003921568627, 0.003921568627, 0.003921568627]}
