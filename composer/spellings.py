"""The six classes that Pascal VOC, and Darknet's list of COCO's classes after it, spell unlike COCO."""

_COCO_SPELLINGS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def usual_spelling(name: str) -> str:
    return _COCO_SPELLINGS.get(name, name)
