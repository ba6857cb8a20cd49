format: 1
extends: ../base
outputs: {detections: null, found: kept}
