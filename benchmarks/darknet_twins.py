"""Random Darknet weights, written without the importer's help, and what we and OpenCV make of them."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from composer import Model


def write_weights(
    file: Path, arrays: Iterable[Any], seen: int = 0, version: tuple[int, int] = (0, 2)
) -> Path:
    header = struct.pack("<3i", *version, 0) + struct.pack("<q" if version >= (0, 2) else "<i", seen)
    file.write_bytes(header + b"".join(np.asarray(array, "<f4").tobytes() for array in arrays))
    return file


def random_convolutions(cfg: str, gain: float = 1.0) -> list[NDArray[Any]]:
    """Every array of a convolutional cfg, in the file's order."""
    random, widths = np.random.default_rng(0), [3]
    arrays: list[NDArray[Any]] = []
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


def decoded(model: Model, image: Tensor) -> NDArray[Any]:
    """Rows as OpenCV has them: centre and size as shares, objectness, then classes times objectness."""
    with torch.no_grad():
        boxes, objectness, logits = (model.read(node, image) for node in ("boxes", "objectness", "logits"))
    objectness, logits = torch.cat(objectness.levels, 1)[0].sigmoid(), torch.cat(logits.levels, 1)[0]
    corners = boxes.decoded(torch.zeros(1, len(logits), dtype=torch.int64))[0] / image.shape[1]
    softmax = model.nodes["logits"].settings.activation == "softmax"
    scores = (logits.softmax(1) if softmax else logits.sigmoid()) * objectness
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    return torch.cat([centres, sizes, objectness, scores], 1).numpy()


def opencv_rows(cfg: str, weights: Path, image: Tensor, folder: Path) -> NDArray[Any]:
    unfiltered = re.sub(r"(?m)^thresh *=.*", "", cfg)
    unfiltered = re.sub(r"\[(yolo|region)\]", r"[\1]\nthresh=0\nnms_threshold=0", unfiltered)
    (folder / "opencv.cfg").write_text(unfiltered)
    net = cv2.dnn.readNetFromDarknet(str(folder / "opencv.cfg"), str(weights))
    net.setInput(image[None].numpy().astype(np.float32) / 255)
    rows = np.concatenate(sorted(net.forward(net.getUnconnectedOutLayersNames()), key=len, reverse=True))
    if "[region]" in cfg:  # its NMS cannot be turned off, so the scores that it zeroed come from its logits
        last = [name for name in net.getLayerNames() if name.startswith("conv")][-1]
        logits = torch.from_numpy(net.forward(last)[0].transpose(1, 2, 0).reshape(rows.shape))[:, 5:]
        rows[:, 5:] = np.where(rows[:, 5:] == 0, logits.softmax(1).numpy() * rows[:, 4:5], rows[:, 5:])
    return rows
