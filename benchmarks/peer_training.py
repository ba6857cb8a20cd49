"""torchvision's detectors at the size of the `small/*` blueprints, and a plain loop that trains them."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import timm
import torch
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.detection import FCOS, FasterRCNN, RetinaNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.ops.feature_pyramid_network import ExtraFPNBlock, LastLevelMaxPool, LastLevelP6P7

from benchmarks.photos import Target, labelled_photo
from composer import Found
from composer.data import Split

WIDTH, PEAK_RATE, CLIP_NORM = 64, 2e-3, 10.0  # as in the blueprints
RATIOS = (0.5, 1.0, 2.0)


def _pyramid(finest: int, extra: ExtraFPNBlock) -> nn.Module:
    body = resnet18()
    body.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict())
    levels = range(finest, 6)
    stages = {f"layer{level - 1}": str(at) for at, level in enumerate(levels)}
    return BackboneWithFPN(body, stages, [16 * 2**level for level in levels], WIDTH, extra)


def _retinanet(classes: int, size: int) -> nn.Module:
    """With the anchors and the GroupNorm of `small/retinanet`."""
    sizes = [[3 * 2 ** (level + step / 3) for step in range(3)] for level in range(3, 8)]
    head = RetinaNetHead(WIDTH, 9, classes, norm_layer=partial(nn.GroupNorm, 32))
    # torchvision's deviation of 0.01 starves towers this narrow.
    for block in (*head.classification_head.conv, *head.regression_head.conv):
        nn.init.kaiming_normal_(block[0].weight, nonlinearity="relu")
    return RetinaNet(
        _pyramid(3, LastLevelP6P7(WIDTH, WIDTH)),
        classes,
        min_size=size,
        max_size=size,
        anchor_generator=AnchorGenerator(sizes, [RATIOS] * 5),
        head=head,
    )


def _fcos(classes: int, size: int) -> nn.Module:
    pyramid = _pyramid(3, LastLevelP6P7(WIDTH, WIDTH))
    # Our threshold: its own 0.2 would cut the tail of its precision-recall curve.
    return FCOS(pyramid, classes, min_size=size, max_size=size, score_thresh=0.05)


def _faster_rcnn(classes: int, size: int) -> nn.Module:
    """With the anchors and the regions of `small/faster_rcnn_fpn`, and its own wider box head."""
    return FasterRCNN(
        _pyramid(2, LastLevelMaxPool()),
        1 + classes,
        min_size=size,
        max_size=size,
        rpn_anchor_generator=AnchorGenerator([[16], [32], [64], [128], [256]], [RATIOS] * 5),
        box_batch_size_per_image=128,
    )


SMALL_PEERS: dict[str, Callable[[int, int], nn.Module]] = {
    "retinanet": _retinanet,
    "fcos": _fcos,
    "faster_rcnn_fpn": _faster_rcnn,
}


def train_peer(model: nn.Module, split: Split, epochs: int, batch: int, device: torch.device) -> None:
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), PEAK_RATE, weight_decay=1e-4)
    steps = epochs * math.ceil(len(split) / batch)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=steps)
    for _ in range(epochs):
        for indices in torch.randperm(len(split)).split(batch):
            scenes = [_maybe_flipped(*labelled_photo(split, index)) for index in indices.tolist()]
            photos = [photo.to(device) for photo, _ in scenes]
            targets = [{name: column.to(device) for name, column in target.items()} for _, target in scenes]
            for target in targets:
                target["labels"] = target["labels"] + _first_label(model)
            optimizer.zero_grad()
            torch.stack(list(model(photos, targets).values())).sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM)
            optimizer.step()
            schedule.step()


@torch.no_grad()
def peer_detections(model: nn.Module, split: Split, device: torch.device) -> Iterator[Found]:
    model.eval()
    for index in range(len(split)):
        [found] = model([labelled_photo(split, index)[0].to(device)])
        yield Found(found["boxes"].cpu(), found["scores"].cpu(), found["labels"].cpu() - _first_label(model))


def _first_label(model: nn.Module) -> int:
    """A softmax keeps label 0 for the background."""
    return int(isinstance(model, FasterRCNN))


def _maybe_flipped(photo: Tensor, target: Target) -> tuple[Tensor, Target]:
    if torch.rand(()) < 0.5:
        return photo, target
    left, top, right, bottom = target["boxes"].unbind(dim=1)
    width = photo.shape[2]
    return photo.flip(2), target | {"boxes": torch.stack([width - right, top, width - left, bottom], dim=1)}
