"""Builds the ops of both modes over one set of weights."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from composer.checker import MODES, Checked, Mode
from ops import Op


class Nodes(nn.Module):
    """Ops by path. Unlike a `ModuleDict` it takes any name, `train` and `keys` too."""

    def __setattr__(self, name: str, value: Any) -> None:
        # A module would take its own `training` flag for the node of that name.
        object.__setattr__(self, name, value)

    def __getitem__(self, path: str) -> Op:
        op = self._modules[path]
        assert isinstance(op, Op)
        return op

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def add(self, path: str, op: Op) -> None:
        self._modules[path] = op


def instantiate(checked: Checked) -> tuple[Nodes, dict[Mode, dict[str, Op]]]:
    """The ops that hold state, each once, and for each mode the op that runs each node."""
    holders = Nodes()
    running: dict[Mode, dict[str, Op]] = {mode: {} for mode in MODES}
    for mode in MODES:
        for path, node in checked.graphs[mode].nodes.items():
            if mode == "predict" and node == checked.graphs["train"].nodes.get(path):
                running[mode][path] = running["train"][path]
                continue
            op = running[mode][path] = node.op(node.settings, node.context)
            # An op without weights may still have buffers, such as anchors, and they may differ by mode.
            key = node.owner if node.weights.shapes else f"{path} in {mode}"
            if key in holders:
                with torch.device("meta"):
                    op.build(**node.input_types)
                _borrow_state(op, holders[key])
            else:
                op.build(**node.input_types)
                holders.add(key, op)
    return holders, running


def _borrow_state(op: Op, holder: Op) -> None:
    """Share the dicts themselves, so that moving, loading or rewriting the holder carries over."""
    op._modules, op._parameters, op._buffers = holder._modules, holder._parameters, holder._buffers
