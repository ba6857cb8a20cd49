"""Trains every small blueprint on generated shapes, and scores it on the held-out test split."""

import argparse
import sys
import tempfile

import composer
from benchmarks.machine import describe
from composer.blueprint import shipped_names
from composer.devices import pick_device

SMALL = [name for name in shipped_names() if name.startswith("small/")]
LEAST_AP50 = 0.8
EPOCHS = 3
# A network that must learn the geometry of boxes as well as the classes needs longer, as do four stages.
MORE_EPOCHS = {"small/single_object": 6, "small/faster_rcnn_4step": 6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SMALL, default=SMALL, help="the blueprints to run")
    parser.add_argument("--split", default="test", help="the split to score on")
    parser.add_argument("--device", help="left out, the best one present")
    options = parser.parse_args()
    device, missed = pick_device(options.device), []
    print(
        f"{describe(device)}\n\n"
        "| Blueprint | Epochs | AP | AP50 | AP75 | Seconds |\n|---|--:|--:|--:|--:|--:|"
    )
    for name in options.only:
        data, epochs = "shapes:single" if "single" in name else "shapes", MORE_EPOCHS.get(name, EPOCHS)
        with tempfile.TemporaryDirectory() as folder:
            run = composer.train(
                name, data, folder, size=128, epochs=epochs, device=device, overrides=["train.validations=1"]
            )
            metrics = composer.evaluate(composer.load(run.last, device), data, options.split)
        figures = " | ".join(f"{figure:.3f}" for figure in (metrics.ap, metrics.ap50, metrics.ap75))
        print(f"| `{name}` | {epochs} | {figures} | {run.train_seconds:.0f} |", flush=True)
        missed += [name] if (metrics.ap50 or 0) < LEAST_AP50 else []
    if missed:
        sys.exit(f"under AP50 {LEAST_AP50}: {', '.join(missed)}")


if __name__ == "__main__":
    main()
