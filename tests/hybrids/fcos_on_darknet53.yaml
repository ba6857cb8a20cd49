format: 1
extends: small/fcos
doc: FCOS on a narrow Darknet-53.
nodes:
  body: {use: parts/darknet53, w0: 8, w1: 16, w2: 32, w3: 64, w4: 128, w5: 256, n2: 1, n3: 2, n4: 2, n5: 1}
