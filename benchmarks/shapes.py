"""Trains every small blueprint on generated shapes, and scores it on the held-out test split."""

import argparse
import sys
import tempfile

import composer
from benchmarks.machine import describe
from composer.blueprint import shipped_names
from composer.devices import pick_device

SMALL = [name for name in shipped_names() if name.startswith("small/")]
LEAST_SCORE = 0.8
# Epochs and size, by the first key that is in the name. Bodies that start from nothing need more epochs,
# and one grid of stride 32 needs a larger image to keep the objects in different cells.
RUNS = {
    "single_object": (8, 128),
    "4step": (6, 128),
    "fpn": (1, 128),
    "mask": (1, 128),
    "faster": (4, 128),
    "darknet19": (6, 128),
    "darknet53": (14, 128),
    "yolov3": (12, 128),
    "yolo": (12, 192),
    "": (2, 128),
}


def shapes_for(blueprint: str) -> str:
    if "classes" in composer.check(blueprint).blueprint.outputs:
        return "shapes:classes"
    return "shapes:single" if "single" in blueprint else "shapes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SMALL, default=SMALL, help="the blueprints to run")
    parser.add_argument("--split", default="test", help="the split to score on")
    parser.add_argument("--device", help="left out, the best one present")
    options = parser.parse_args()
    device, missed = pick_device(options.device), []
    print(f"{describe(device)}\n\n| Blueprint | Epochs | Size | AP | AP50 or top-1 |\n|---|--:|--:|--:|--:|")
    for name in options.only:
        data, (epochs, size) = shapes_for(name), next(run for part, run in RUNS.items() if part in name)
        with tempfile.TemporaryDirectory() as folder:
            once = ["train.validations=1"]
            run = composer.train(name, data, folder, size=size, epochs=epochs, device=device, overrides=once)
            metrics = composer.evaluate(composer.load(run.last, device), data, options.split)
        ap, score = "" if metrics.ap is None else f"{metrics.ap:.3f}", metrics.ap50 or metrics.top1 or 0
        print(f"| `{name}` | {epochs} | {size} | {ap} | {score:.3f} |", flush=True)
        missed += [name] if score < LEAST_SCORE else []
    if missed:
        sys.exit(f"under {LEAST_SCORE}: {', '.join(missed)}")


if __name__ == "__main__":
    main()
