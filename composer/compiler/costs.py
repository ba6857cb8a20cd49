"""What each node costs, measured by running both graphs once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from composer.checker import MODES
from composer.compiler.network import Network
from composer.data.fitting import Sample, pad_images, pad_truth


def example_size(network: Network) -> tuple[int, int]:
    """The scaled size of a 4:3 photo."""
    return network.checked.input.fitted_size(480, 640)


@torch.no_grad()
def measure_flops(network: Network) -> dict[str, int]:
    """By path, for one image of `example_size`. Counts convolutions and matrix products, 2 a multiply-add."""
    height, width = example_size(network)
    box = torch.tensor([[0.25 * width, 0.25 * height, 0.75 * width, 0.75 * height]])
    pixels = torch.full((3, height, width), 128, dtype=torch.uint8)
    samples = [Sample(pixels, box, torch.zeros(1, dtype=torch.int64), torch.zeros(1, dtype=torch.bool))]
    image = network.images(*(part.to(network.device) for part in pad_images(samples, network.checked.input)))
    flops: dict[str, int] = {}

    def counting(path: str, op: Callable[..., Any]) -> Callable[..., Any]:
        def run(**inputs: Any) -> Any:
            with FlopCounterMode(display=False) as counter:
                made = op(**inputs)
            flops[path] = counter.get_total_flops()
            return made

        return run

    was_training = network.training
    network.eval()  # a measurement must leave BatchNorm's statistics alone
    for mode in MODES:
        program = network.programs[mode]
        steps = tuple(replace(step, run=counting(step.path, step.run)) for step in program.steps)
        replace(program, steps=steps)(image=image, truth=pad_truth(samples).to(network.device))
    network.train(was_training)
    return flops
