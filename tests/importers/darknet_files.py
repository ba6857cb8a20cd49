"""Writes Darknet files for the tests, without the importer's help."""

import re
import struct

import numpy as np

YOLO_CFG = """\
[net]
batch=4
width=64
height=64

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[maxpool]
size=8
stride=8

[convolutional]
filters=14
size=1
activation=linear

[yolo]
mask=0,1
anchors=10,14, 23,27
classes=2
num=2
"""


def write_weights(file, arrays, seen=0, version=(0, 2)):
    header = struct.pack("<3i", *version, 0) + struct.pack("<q" if version >= (0, 2) else "<i", seen)
    file.write_bytes(header + b"".join(np.asarray(array, "<f4").tobytes() for array in arrays))
    return file


def random_convolutions(cfg, gain=1.0):
    """Every array of a convolutional cfg, in the file's order."""
    random, widths, arrays = np.random.default_rng(0), [3], []
    for kind, body in re.findall(r"^\[(\w+)\]([^\[]*)", cfg, re.MULTILINE)[1:]:
        keys, width = dict(re.findall(r"^(\w+) *= *(.*)", body, re.MULTILINE)), widths[-1]
        if kind == "convolutional":
            fan_in, width = width // int(keys.get("groups", 1)) * int(keys["size"]) ** 2, int(keys["filters"])
            arrays.append(random.normal(0, 0.1, width))
            if "batch_normalize" in keys:
                scale, variance = random.uniform(0.8, 1.2, (2, width))
                arrays += [scale, random.normal(0, 0.1, width), variance]
            arrays.append(random.standard_normal(width * fan_in, np.float32) * (gain / fan_in**0.5))
        elif kind == "route":
            width = sum(widths[at + (at >= 0)] for at in map(int, keys["layers"].split(",")))
        elif kind == "reorg":
            width *= 4
        widths.append(width)
    return arrays
