"""Wiring that differs between training and prediction."""

from typing import Any

from ops.node import Op
from ops.types import EdgeType


class ByMode(Op, name="by_mode", kind="wiring"):
    """Passes on `train` in the training graph and `predict` in the prediction graph. Wire both."""

    # The checker leaves only the port of the mode at hand wired.
    def infer(self, train: EdgeType | None = None, predict: EdgeType | None = None) -> EdgeType | None:
        return predict if train is None else train

    def forward(self, train: Any = None, predict: Any = None) -> Any:
        return predict if train is None else train
