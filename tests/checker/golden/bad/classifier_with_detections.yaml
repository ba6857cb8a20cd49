format: 1
extends: ../classifier
outputs: {detections: best}
