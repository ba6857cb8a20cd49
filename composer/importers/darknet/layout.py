"""Where a blueprint's weights lie in a Darknet file: layers as written, a head right after its features."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from composer.checker import Checked, TypedNode
from composer.errors import UserError

Shape = tuple[int, ...]

# Each kind of layer, as the names of its tensors in the file's order.
_LAYERS = (
    ("block.norm.bias", "block.norm.weight", "block.norm.running_mean", "block.norm.running_var",
     "block.conv.weight"),
    ("block.conv.bias", "block.conv.weight"),
    ("linear.bias", "linear.weight"),
    ("bias", "weight"),
)  # fmt: skip
_LAYER_OPS = ("conv", "linear", "locally_connected")
_HEAD_OPS = ("box_head", "score_head", "class_head")  # in the order of an anchor's channels
_NO_COUNT = "block.norm.num_batches_tracked"


@dataclass(frozen=True)
class Layer:
    path: str
    shapes: dict[str, Shape]

    def size(self, classes: int) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def unpack(self, values: Tensor, classes: int) -> dict[str, Tensor]:
        parts = values.split([math.prod(shape) for shape in self.shapes.values()])
        weights = {
            f"{self.path}.{name}": part.view(shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }
        return weights | ({f"{self.path}.{_NO_COUNT}": torch.tensor(0)} if len(parts) > 2 else {})


@dataclass(frozen=True)
class Predictor:
    """Darknet's one last layer of a level, which is up to three heads here."""

    keys: tuple[str, ...]  # of the boxes, the objectness and the classes; a classifier has only the last
    priors: int  # that one application of the layer predicts boxes for
    class_sets: int  # the same for classes, which may belong to a cell
    kernel: Shape  # of one output; a single side for a fully connected layer

    def size(self, classes: int) -> int:
        return sum(self._rows(classes)) * (1 + math.prod(self.kernel))

    def unpack(self, values: Tensor, classes: int) -> dict[str, Tensor]:
        rows = self._rows(classes)
        weights: dict[str, Tensor] = {}
        for name, whole in (
            ("bias", values[: sum(rows)]),
            ("weight", values[sum(rows) :].view(-1, *self.kernel)),
        ):
            if len(self.kernel) == 1:  # all classes, then all objectness, then all boxes
                parts = list(whole.split(rows[::-1]))[::-1]
            else:  # anchor by anchor
                by_anchor = whole.unflatten(0, (self.priors, -1))
                parts = [each.flatten(0, 1) for each in by_anchor.split([n // self.priors for n in rows], 1)]
            weights |= {f"{key}.{name}": part for key, part in zip(self.keys, parts, strict=True)}
        return weights

    def _rows(self, classes: int) -> list[int]:
        return [4 * self.priors, self.priors, classes * self.class_sets][-len(self.keys) :]


def file_layout(checked: Checked) -> list[Layer | Predictor]:
    nodes = checked.nodes()
    # Fitted anchors are kept with the weights here, but in the cfg there.
    weighted = [
        node
        for path, node in nodes.items()
        if node.owner == path and node.weights.shapes and node.op.name != "shape_anchors"
    ]
    layers = {node.path: _layer(node) for node in weighted if node.op.name not in _HEAD_OPS}
    heads = [node for op in _HEAD_OPS for node in weighted if node.op.name == op]
    predictors = _predictors(heads, nodes, checked.classes) if heads else {}
    return [part for path in nodes for part in (layers.get(path), predictors.get(path)) if part is not None]


def _layer(node: TypedNode) -> Layer:
    shapes = node.weights.shapes
    for names in _LAYERS if node.op.name in _LAYER_OPS else ():
        if shapes.keys() - {_NO_COUNT} == set(names):
            return Layer(node.path, {name: shapes[name] for name in names})
    raise UserError(f"Darknet has no layer like `{node.path}`, a `{node.op.name}`")


def _predictors(heads: list[TypedNode], nodes: dict[str, TypedNode], classes: int) -> dict[str, Predictor]:
    """By the path of the node that feeds each."""
    listed = ", ".join(f"`{head.path}`" for head in heads)
    unlike = UserError(f"Darknet has no last layer like the heads {listed}")
    features = heads[0].inputs["features"]
    if tuple(head.op.name for head in heads) not in (_HEAD_OPS, _HEAD_OPS[-1:]):
        raise unlike
    if any(head.inputs["features"] != features or features[0].node not in nodes for head in heads):
        raise unlike
    feeding = nodes[features[0].node]
    levels = list(feeding.edges()) if feeding.op.name == "pyramid" else features
    if any(len(head.weights.shapes) != 2 * len(levels) for head in heads):
        raise unlike
    predictors = {}
    for level, edge in enumerate(levels):
        shapes = [head.weights.shapes[f"levels.{level}.weight"] for head in heads]
        kernel, class_rows = shapes[-1][1:], shapes[-1][0]
        priors = shapes[1][0] if len(heads) > 1 else 1
        class_sets = class_rows // classes if len(kernel) == 1 else priors
        wanted = [(rows, *kernel) for rows in (4 * priors, priors, classes * class_sets)]
        if shapes != wanted[-len(heads) :]:
            raise unlike
        keys = tuple(f"{head.path}.levels.{level}" for head in heads)
        predictors[edge.node] = Predictor(keys, priors, class_sets, kernel)
    return predictors
