"""torchvision's detectors at the size of the `small/*` blueprints, and a plain loop that trains them."""

import math
from collections.abc import Callable, Iterator

import timm
import torch
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.detection import FCOS, RetinaNet
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from benchmarks.photos import Target, labelled_photo
from composer import Found
from composer.data import Split

WIDTH, PEAK_RATE = 64, 2e-3


def _pyramid() -> nn.Module:
    body = resnet18()
    body.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict())
    stages = {"layer2": "0", "layer3": "1", "layer4": "2"}
    return BackboneWithFPN(body, stages, [128, 256, 512], WIDTH, LastLevelP6P7(WIDTH, WIDTH))


def _retinanet(classes: int, size: int) -> nn.Module:
    model = RetinaNet(_pyramid(), classes, min_size=size, max_size=size)
    # torchvision's deviation of 0.01 starves towers this narrow.
    for head in (model.head.classification_head, model.head.regression_head):
        for block in head.conv:
            nn.init.kaiming_normal_(block[0].weight, nonlinearity="relu")
    return model


def _fcos(classes: int, size: int) -> nn.Module:
    # Our threshold: its own 0.2 would cut the tail of its precision-recall curve.
    return FCOS(_pyramid(), classes, min_size=size, max_size=size, score_thresh=0.05)


SMALL_PEERS: dict[str, Callable[[int, int], nn.Module]] = {"retinanet": _retinanet, "fcos": _fcos}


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
            optimizer.zero_grad()
            torch.stack(list(model(photos, targets).values())).sum().backward()
            optimizer.step()
            schedule.step()


@torch.no_grad()
def peer_detections(model: nn.Module, split: Split, device: torch.device) -> Iterator[Found]:
    model.eval()
    for index in range(len(split)):
        [found] = model([labelled_photo(split, index)[0].to(device)])
        yield Found(found["boxes"].cpu(), found["scores"].cpu(), found["labels"].cpu())


def _maybe_flipped(photo: Tensor, target: Target) -> tuple[Tensor, Target]:
    if torch.rand(()) < 0.5:
        return photo, target
    left, top, right, bottom = target["boxes"].unbind(dim=1)
    width = photo.shape[2]
    return photo.flip(2), target | {"boxes": torch.stack([width - right, top, width - left, bottom], dim=1)}
