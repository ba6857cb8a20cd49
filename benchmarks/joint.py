"""Shows a detector finding a class that it saw only as an image label, beside a run without those."""

import argparse
import tempfile

import composer
from benchmarks.machine import describe
from composer.devices import pick_device

# Rings are in the labelled images and in the scored ones, but never in a training image with boxes.
RUNS = {"boxes alone": (["shapes"], 2), "boxes and image labels": (["shapes", "shapes:classes"], 1)}
SCORED, UNBOXED = "shapes:rings", "ring"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", help="the split to score on")
    parser.add_argument(
        "--epochs", type=int, default=6, help="of the joint run; the other gets as many steps"
    )
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--device", help="left out, the best one present")
    options = parser.parse_args()
    device, overrides = pick_device(options.device), ["train.validations=1", "train.mix=[1, 1]"]
    print(
        f"{describe(device)}\n\n"
        f"| Trained on | AP50 of `{UNBOXED}` | AP50 of the other classes |\n|---|--:|--:|"
    )
    for title, (data, factor) in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            epochs = factor * options.epochs
            run = composer.train(
                "small/yolo9000",
                data,
                folder,
                size=options.size,
                epochs=epochs,
                device=device,
                overrides=overrides,
            )
            classes = composer.evaluate(composer.load(run.last, device), SCORED, options.split).per_class
        others = [figures.ap50 or 0 for name, figures in classes.items() if name != UNBOXED]
        print(f"| {title} | {classes[UNBOXED].ap50:.3f} | {sum(others) / len(others):.3f} |", flush=True)


if __name__ == "__main__":
    main()
