"""Times prediction with a Darknet cfg beside OpenCV, on the CPU, and prints a Markdown table.

Both sides get the same random weights and a square uint8 photo, and give boxes after NMS. Every decoded
box and score must agree first. A ratio over 1 means that we are faster.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.darknet_twins import decoded, opencv_rows, random_convolutions, write_weights
from benchmarks.machine import describe
from benchmarks.photos import labelled_photo
from benchmarks.race import Race, run
from composer.data import open_dataset, pick_split
from composer.importers import import_model

GAIN = 0.9  # keeps the activations of a residual body from growing
CANDIDATES, TOLERANCE, NMS_IOU = 300, 1e-4, 0.45


def race(cfg: str, side: int, data: str, folder: Path) -> Race:
    cfg = re.sub(r"(?m)^(width|height) *=.*", rf"\1={side}", cfg)
    (folder / "model.cfg").write_text(cfg)
    weights = write_weights(folder / "model.weights", random_convolutions(cfg, GAIN))
    photo = (labelled_photo(pick_split(open_dataset(data), "train"), 0, (side, side))[0] * 255).byte()
    pixels = np.ascontiguousarray(photo.permute(1, 2, 0).numpy())
    rows = opencv_rows(cfg, weights, photo, folder)
    # As with trained weights, a few hundred boxes reach NMS.
    threshold = float(np.sort(rows[:, 5:].max(axis=1))[-CANDIDATES])
    ours = import_model(folder / "model.cfg", weights=weights, overrides=[f"best.threshold={threshold}"])
    theirs = cv2.dnn.DetectionModel(str(weights), str(folder / "model.cfg"))
    theirs.setInputParams(scale=1 / 255, size=(side, side))

    def compare(*_: object) -> str:
        error = np.abs(decoded(ours, photo) - rows).max()
        if not error < TOLERANCE:
            sys.exit(f"the boxes or scores differ by {error}")
        return f"{len(rows)} boxes to {error:.0e}"

    return Race(lambda: ours.predict(photo), lambda: theirs.detect(pixels, threshold, NMS_IOU), compare)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cfg", type=Path, help="such as Darknet's yolov3.cfg")
    parser.add_argument("--data", default="shapes", help="the dataset that the photo comes from")
    parser.add_argument("--sizes", nargs="+", type=int, default=[416, 608])
    options = parser.parse_args()
    cpu = torch.device("cpu")
    cv2.setNumThreads(torch.get_num_threads())
    print(f"{describe(cpu)}, OpenCV {cv2.__version__}; float32, batch 1\n")
    print(
        "| Cfg | Size | Ours, ms | OpenCV, ms | Ratio | Rounds | Agreement |\n|---|--:|--:|--:|--:|--:|---|"
    )
    for side in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            cells = run(
                race(options.cfg.read_text(), side, options.data, Path(folder)), cpu, seconds=5, rounds=3
            )
        print(f"| {options.cfg.stem} | {side} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
