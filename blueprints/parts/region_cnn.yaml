format: 1
doc: A whole classifier, run on a warped crop of each region.
inputs: [regions]
params: {backbone: vgg16.tv_in1k, size: 224, context: 16, dropout: 0.5}

nodes:
  crops: {op: warp, in: regions, size: $size, context: $context}
  body: {op: backbone, in: crops, name: $backbone, norm: frozen}
  fc: {op: embedding, in: body, name: $backbone, dropout: $dropout}

outputs: {fc7: fc, pool5: body}
