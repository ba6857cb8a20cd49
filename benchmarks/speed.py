"""Times prediction and a training step beside torchvision, and prints a Markdown table.

Both sides get the same weights and float32 tensors, and take turns. The first call of each warms it up, and
its outputs must agree; for that call alone, both choose the same training targets. A ratio over 1
means that we are faster.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.agreement import agreeing_detections, relative_error
from benchmarks.equal_choices import equal_choices
from benchmarks.machine import describe
from benchmarks.peers import PEERS, Peer, twins
from benchmarks.photos import Target, labelled_photo, photo_masks
from benchmarks.race import Race, run
from composer import Found, Model, UserError
from composer.data import open_dataset, pick_split
from composer.devices import pick_device

DEFAULT_DETECTORS = ("retinanet", "fcos", "faster_rcnn_fpn", "mask_rcnn", "ssd")
# The kind, the batch and the default short side.
TASKS = {"predict1": ("predict", 1, 800), "predict4": ("predict", 4, 320), "train2": ("train", 2, 800)}
# One shape for all photos: torchvision pads a batch to its largest, which changes what it finds.
PHOTO_SIZE = (480, 640)
# Rounding can move a detection across a threshold, so not quite all have to agree.
TOLERANCE, AGREEING_SHARE = 1e-3, 0.98


def prediction(ours: Model, theirs: nn.Module, peer: Peer, photos: list[Tensor]) -> Race:
    ours.eval()
    theirs.eval()

    @torch.inference_mode()
    def their_prediction() -> list[Target]:  # brought to the host, as ours is
        return [{name: column.cpu() for name, column in found.items()} for found in theirs(photos)]

    def compare(found: list[Found], wanted: list[Target]) -> str:
        pairs = zip(found, map(peer.with_our_labels, wanted), strict=True)
        agreeing = sum(agreeing_detections(*pair, TOLERANCE) for pair in pairs)
        total = max(sum(len(each["scores"]) for each in wanted), sum(map(len, found)))
        if not total or agreeing < AGREEING_SHARE * total:
            sys.exit(f"only {agreeing} of {total} detections agree")
        return f"{agreeing} of {total} detections"

    return Race(lambda: ours.predict(photos), their_prediction, compare)


def training(ours: Model, theirs: nn.Module, peer: Peer, photos: list[Tensor], targets: list[Target]) -> Race:
    def stepper(
        model: nn.Module, losses_of: Callable[..., dict[str, Tensor]], labelled: list[Target]
    ) -> Callable[[], dict[str, Tensor]]:
        trainable = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
        # A rate this small does all the work of a step, and keeps the weights comparable.
        optimizer = torch.optim.SGD(trainable, lr=1e-9, momentum=0.9, weight_decay=1e-4)

        def step() -> dict[str, Tensor]:
            optimizer.zero_grad()
            losses = losses_of(photos, labelled)
            torch.stack(list(losses.values())).sum().backward()
            optimizer.step()
            return losses

        return step

    def compare(losses: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> str:
        errors = [
            relative_error(losses[name], wanted[their_name]) for their_name, name in peer.losses.items()
        ]
        if not all(error < TOLERANCE for error in errors):
            sys.exit(f"the losses differ: {losses} against {wanted}")
        return f"losses to {max(errors):.0e}"

    steps = stepper(ours, ours.losses, targets), stepper(theirs, theirs, peer.their_targets(targets))
    return Race(*steps, compare, lambda: equal_choices(ours, theirs, targets))


def rows(options: argparse.Namespace, device: torch.device) -> Iterator[str]:
    dataset = open_dataset(options.data)
    split = pick_split(dataset, "train")
    scenes = [labelled_photo(split, index % len(split), PHOTO_SIZE) for index in range(4)]
    # A flat background makes thousands of equal scores, and the two sides break ties differently.
    grain = 0.05 * torch.randn(3, *PHOTO_SIZE, generator=torch.Generator().manual_seed(0))
    photos = [(photo + grain).clamp(0, 1).to(device) for photo, _ in scenes]
    targets = [{name: column.to(device) for name, column in target.items()} for _, target in scenes]
    masks = [photo_masks(split, index % len(split), PHOTO_SIZE).to(device) for index in range(4)]
    masked = [target | {"masks": mask} for target, mask in zip(targets, masks, strict=True)]
    classes = max(91, 1 + len(dataset.classes))
    for name in [name for name in PEERS if name in options.rows] or DEFAULT_DETECTORS:
        peer = PEERS[name]
        for side, tasks in tasks_by_side(peer, options).items():
            used = [photo.cpu() for photo in photos[: max(2, *(batch for _, batch in tasks))]]
            ours, theirs = twins(peer, used, side, side * 1333 // 800, classes)
            ours.to(device)
            theirs.to(device)
            for kind, batch in tasks:
                if kind == "predict":
                    race = prediction(ours, theirs, peer, photos[:batch])
                else:
                    labelled = masked if peer.has_masks else targets
                    race = training(ours, theirs, peer, photos[:batch], labelled[:batch])
                cells = run(race, device, options.seconds, options.rounds)
                yield f"| {name} | {kind} | {batch} | {side} | {cells} |"


def tasks_by_side(peer: Peer, options: argparse.Namespace) -> dict[int, list[tuple[str, int]]]:
    """Short side -> kinds and batches. The rows of one side share their models."""
    tasks: dict[int, list[tuple[str, int]]] = {}
    for name in [name for name in TASKS if name in options.rows] or TASKS:
        kind, batch, default_side = TASKS[name]
        for side in [peer.fixed_side] if peer.fixed_side else options.sizes or [default_side]:
            tasks.setdefault(side, []).append((kind, batch))
    return tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="left out, the best one present")
    parser.add_argument("--data", default="shapes", help="the dataset that the photos come from")
    parser.add_argument("--rows", nargs="+", default=[], choices=[*PEERS, *TASKS], help="detectors and tasks")
    parser.add_argument(
        "--sizes", nargs="+", type=int, help="short sides; left out, 800, or 320 for predict4"
    )
    parser.add_argument("--seconds", type=float, default=3, help="the least time to spend on a row")
    parser.add_argument("--rounds", type=int, default=3, help="the fewest timed calls of each side")
    parser.add_argument(
        "--quick", action="store_true", help="one round at size 128 (SSD at 300), to see that it runs"
    )
    options = parser.parse_args()
    if options.quick:
        options.sizes, options.seconds, options.rounds = [128], 0, 1
    try:
        device = pick_device(options.device)
        print(f"{describe(device)}; float32, eager; photos from `{Path(options.data).name}`\n")
        print("| Detector | Task | Batch | Size | Ours, ms | torchvision, ms | Ratio | Rounds | Agreement |")
        print("|---|---|--:|--:|--:|--:|--:|--:|---|")
        for row in rows(options, device):
            print(row, flush=True)
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
