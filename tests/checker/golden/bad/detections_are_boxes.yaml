format: 1
extends: ../base
outputs: {detections: boxes}
