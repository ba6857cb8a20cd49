"""[net], and the augmentation keys of the last section, as a blueprint's `input` and `train`."""

import math
from typing import Any

from composer.importers.darknet.cfg import Section
from composer.importers.darknet.draft import Draft

_LONGEST_RUN = 4000  # steps; a cfg's own count is for training from nothing on all of COCO or ImageNet
_USUAL_BATCH = 64
_SMALLEST_SCALE, _LARGEST_SCALE = 320, 608
_OTHER_SCALES = 1.4  # each way, for an input outside those two


def input_of(draft: Draft, net: Section, last: Section) -> dict[str, Any]:
    # The later Darknet stretches unless this is set, and the original has no such key.
    letterbox = net.flag("letter_box", default=last.kind != "detection")
    fit = "letterbox" if letterbox else "stretch"
    return {"long_side": draft.side, "fit": fit, "mean": [0, 0, 0], "std": [1, 1, 1]}


def recipe_of(draft: Draft, net: Section, last: Section) -> dict[str, Any]:
    net.cannot_follow(subdivisions=1, angle=0, aspect=1, adam=0, mosaic=0, mixup=0, cutmix=0, blur=0)
    net.cannot_follow(gaussian_noise=0, label_smooth_eps=0, center=0, loss_scale=1, ema_alpha=0)
    net.cannot_follow(min_crop=None, max_crop=None, min_ratio=None, max_ratio=None, max_chart_loss=None)
    net.cannot_follow(B1=None, B2=None, eps=None, step=None, scale=None, gamma=None, mosaic_bound=0)
    net.cannot_follow(sgdr_cycle=None, sgdr_mult=None, learning_rate_min=None)
    batch, steps = net.count("batch", 1), net.count("max_batches", 0, least=0) or _LONGEST_RUN
    if batch == 1:
        batch = _USUAL_BATCH
        draft.notes.append(f"a batch of 1 is Darknet's setting for testing, so the recipe has {batch}")
    if steps > _LONGEST_RUN:
        net.unfollowed.add("max_batches")
    return {
        "min_steps": min(steps, _LONGEST_RUN),
        "batch": batch,
        "optimizer": "sgd",
        "lr": net.number("learning_rate", 0.001),
        "lr_batch": batch,
        "momentum": net.number("momentum", 0.9),
        "weight_decay": net.number("decay", 0.0001),
        "clip_norm": 1000,  # Darknet does not clip, and its losses are sums
        "warmup": _share(net.count("burn_in", 0, least=0), steps),
        "warmup_power": net.number("power", 4),
        **_schedule(net, steps),
        **_multi_scale(draft, last),
        "augment": _augmentation(net, last),
    }


def _share(step: float, steps: int) -> float:
    return round(min(step / steps, 1), 4)


def _schedule(net: Section, steps: int) -> dict[str, Any]:
    policy = net.text("policy") or "constant"
    if policy != "steps":
        net.cannot_follow(steps=None, scales=None)
        if policy != "constant":
            net.unfollowed.add("policy")
        return {"schedule": "constant" if policy == "constant" else "cosine"}
    places, scales = net.numbers("steps"), net.numbers("scales")
    if len(places) != len(scales):
        raise net.error(f"must have a factor for each of the {len(places)} `steps`", "scales")
    if any(scale != 0.1 for scale in scales):
        net.unfollowed.add("scales")
    changes = list(zip(places, scales, strict=True))
    schedule = {"schedule": "steps", "drops": [_share(at, steps) for at, scale in changes if scale < 1]}
    if rises := [(at, scale) for at, scale in changes if scale > 1]:  # a warm-up, written out as steps
        peak = net.number("learning_rate", 0.001) * math.prod(scale for _, scale in rises)
        return schedule | {"lr": round(peak, 10), "warmup": _share(rises[-1][0], steps), "warmup_power": 1}
    return schedule


def _multi_scale(draft: Draft, last: Section) -> dict[str, Any]:
    random = last.number("random", 0) if last.kind in ("yolo", "region") else 0
    if not random:
        return {}
    if random == 1 and _SMALLEST_SCALE <= draft.side <= _LARGEST_SCALE:
        least, most = _SMALLEST_SCALE / draft.side, _LARGEST_SCALE / draft.side
    else:
        most = random if random > 1 else _OTHER_SCALES
        least = 1 / most
    return {"multi_scale": {"least": round(least, 2), "most": round(most, 2), "every": 10}}


def _augmentation(net: Section, last: Section) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    if last.kind != "softmax" and (share := last.number("jitter", 0.2)):
        steps.append({"op": "jitter", "share": share})
    if net.flag("flip", default=True):
        steps.append({"op": "flip"})
    colours = {"hue": net.number("hue", 0)}
    for key in ("saturation", "exposure"):
        if (factor := net.number(key, 1)) <= 0:
            raise net.error("must be above 0", key)
        colours[key] = round(max(factor, 1 / factor), 3)  # a factor and its inverse are equally likely
    if colours != {"hue": 0, "saturation": 1, "exposure": 1}:
        steps.append({"op": "hsv", **colours})
    return steps
