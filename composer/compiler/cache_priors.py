"""Pass: computes what depends only on the image's size once for each size. For prediction only."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from composer.compiler.program import Program, Step
from ops import Op
from ops.values import Images


@dataclass
class _BySize:
    op: Callable[..., Any]
    known: dict[tuple[Any, ...], Any] = field(default_factory=dict)  # bounded: sizes come in buckets

    def __call__(self, image: Images, **inputs: Any) -> Any:
        if torch.compiler.is_compiling():  # a traced graph must hold no tensor of an earlier call
            return self.op(image=image, **inputs)
        key = (image.pixels.shape[2:], image.pixels.device)
        if key not in self.known:
            self.known[key] = self.op(image=image, **inputs)
        return self.known[key]


def cache_priors(program: Program) -> Program:
    def cached(step: Step) -> Step:
        by_size = isinstance(step.run, Op) and step.run.reads_shapes_only
        return replace(step, run=_BySize(step.run)) if by_size else step

    return program.rewritten(cached)
