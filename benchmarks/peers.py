"""torchvision's detectors, built with no download as torchvision builds them around published weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.ops import FrozenBatchNorm2d

from benchmarks.weights import Spread, fit_norms, spread_outputs
from composer.importers import import_state_dict
from composer.model import Model


@dataclass(frozen=True)
class Peer:
    construct: Callable[..., Any]
    frozen: bool  # BatchNorm, the stem and the first stage
    predictors: Mapping[str, Spread]  # by module path
    losses: Mapping[str, str]  # their name -> ours


_LOGITS, _BOXES = "head.classification_head.cls_logits", "head.regression_head.bbox_reg"
_DENSE_LOSSES = {"classification": "class_loss", "bbox_regression": "box_loss"}
# As in a trained detector, a thousand or two of an image's candidates pass the score threshold.
_ANCHOR_PREDICTORS = {_LOGITS: Spread(1.0, level=-2.9, above=1500), _BOXES: Spread(0.2)}
_POINT_PREDICTORS = {
    _LOGITS: Spread(1.0, level=-2.4, above=1500),
    _BOXES: Spread(1.0, level=3.0),
    "head.regression_head.bbox_ctrness": Spread(1.0),
}

PEERS = {
    "retinanet": Peer(detection.retinanet_resnet50_fpn, True, _ANCHOR_PREDICTORS, _DENSE_LOSSES),
    "retinanet_v2": Peer(detection.retinanet_resnet50_fpn_v2, False, _ANCHOR_PREDICTORS, _DENSE_LOSSES),
    "fcos": Peer(
        detection.fcos_resnet50_fpn,
        True,
        _POINT_PREDICTORS,
        _DENSE_LOSSES | {"bbox_ctrness": "centerness_loss"},
    ),
}


def twins(
    peer: Peer, photos: Sequence[Tensor], short_side: int, long_side: int, classes: int = 91
) -> tuple[Model, Any]:
    """Ours and torchvision's, in evaluation mode, with equal random weights that find much in `photos`."""
    torch.manual_seed(0)
    theirs = peer.construct(
        weights=None, weights_backbone=None, num_classes=classes, min_size=short_side, max_size=long_side
    )
    with torch.no_grad():
        pixels = theirs.eval().transform(list(photos))[0].tensors
        fit_norms(theirs, lambda: theirs.backbone.body(pixels))
        if peer.frozen:
            freeze(theirs.backbone.body)
        predictors = {theirs.get_submodule(path): spread for path, spread in peer.predictors.items()}
        spread_outputs(predictors, lambda: theirs(list(photos)))
    sides = [f"input.short_side={short_side}", f"input.long_side={long_side}"]
    return import_state_dict(theirs.state_dict(), overrides=sides), theirs.eval()


def freeze(resnet: nn.Module) -> None:
    for path, module in list(resnet.named_modules()):
        if isinstance(module, nn.BatchNorm2d):
            frozen = FrozenBatchNorm2d(module.num_features)
            frozen.load_state_dict(module.state_dict())
            resnet.set_submodule(path, frozen)
    for stage in ("conv1", "layer1"):
        resnet.get_submodule(stage).requires_grad_(False)
