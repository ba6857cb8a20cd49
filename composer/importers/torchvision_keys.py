"""torchvision's detectors, as tables from their keys to ours.

The published COCO files predate the wrapping of convolutions in a `Sequential`, so `.0` is optional.
"""

from composer.importers.architecture import Architecture

_CLASS_HEAD, _BOX_HEAD = "head.classification_head", "head.regression_head"
_CLASS_BIAS = "logits.levels.0.bias"
_EPSILON_0 = ("body.norm_eps=0",)


def _resnet_pyramid(finest: int) -> dict[str, str]:
    return {"backbone.body": "body.net"} | {
        rf"backbone.fpn.{blocks}.{at}(\.0)?": f"p{level}.{layer}.conv"
        for blocks, layer in (("inner_blocks", "lateral"), ("layer_blocks", "output"))
        for at, level in enumerate(range(finest, 6))
    }


def _towers(layer: str, places: list[str]) -> dict[str, str]:
    """`places` says where their towers keep the `layer` of each block."""
    return {
        f"{head}.conv.{place}": f"{tower}.levels.0.{block}.{layer}"
        for head, tower in ((_CLASS_HEAD, "class_tower"), (_BOX_HEAD, "box_tower"))
        for block, place in enumerate(places)
    }


_RESNET_P3_TO_P7 = _resnet_pyramid(3) | {"backbone.fpn.extra_blocks.(p6|p7)": r"\1.block.conv"}
_PREDICTORS = {f"{_CLASS_HEAD}.cls_logits": "logits.levels.0", f"{_BOX_HEAD}.bbox_reg": "boxes.levels.0"}
_RETINANET = _RESNET_P3_TO_P7 | _PREDICTORS | _towers("conv", ["0.0", "1.0", "2.0", "3.0"])
_FASTER_RCNN = _resnet_pyramid(2) | {
    r"rpn.head.conv(\.0\.0)?": "rpn/tower.levels.0.0.conv",
    "rpn.head.cls_logits": "rpn/objectness.levels.0",
    "rpn.head.bbox_pred": "rpn/boxes.levels.0",
    "roi_heads.box_head.fc6": "fc/0.linear",
    "roi_heads.box_head.fc7": "fc/1.linear",
    "roi_heads.box_predictor.cls_score": "logits.levels.0",
    "roi_heads.box_predictor.bbox_pred": "boxes.levels.0",
}
_MASK_BRANCH = {
    **{rf"roi_heads.mask_head.({at}\.0|mask_fcn{at + 1})": f"mask_tower/{at}.block.conv" for at in range(4)},
    "roi_heads.mask_predictor.conv5_mask": "enlarged.conv",
    "roi_heads.mask_predictor.mask_fcn_logits": "masks",
}
_SSD = {
    r"backbone.features.(\d+)": r"body.net.features_\1",
    # Their first extra block starts at VGG-16's layer 23, the fourth pooling.
    **{f"backbone.extra.0.{at}": f"body.net.features_{23 + at}" for at in (1, 3, 5)},
    "backbone.scale_weight": "conv4.scale",
    "backbone.extra.0.7.1": "fc6.block.conv",
    "backbone.extra.0.7.3": "fc7.block.conv",
    **{f"backbone.extra.{at}.0": f"conv{at + 7}/squeeze.block.conv" for at in range(1, 5)},
    **{f"backbone.extra.{at}.2": f"conv{at + 7}/expand.block.conv" for at in range(1, 5)},
    f"{_CLASS_HEAD}.module_list": "logits.levels",
    f"{_BOX_HEAD}.module_list": "boxes.levels",
}

ARCHITECTURES = (
    Architecture(
        name="fcos_resnet50_fpn",
        blueprint="torchvision/fcos",
        marks=(f"{_BOX_HEAD}.bbox_ctrness.weight",),
        renames=_RESNET_P3_TO_P7
        | _PREDICTORS
        | _towers("conv", ["0", "3", "6", "9"])
        | _towers("norm", ["1", "4", "7", "10"])
        | {f"{_BOX_HEAD}.bbox_ctrness": "centerness.levels.0"},
        class_bias=_CLASS_BIAS,
        rows_per_class=1,
    ),
    Architecture(
        name="retinanet_resnet50_fpn_v2",
        blueprint="torchvision/retinanet_v2",
        marks=(f"{_CLASS_HEAD}.cls_logits.weight", f"{_CLASS_HEAD}.conv.0.1.weight"),
        renames=_RETINANET | _towers("norm", ["0.1", "1.1", "2.1", "3.1"]),
        class_bias=_CLASS_BIAS,
        rows_per_class=9,
        zeros=r"(class|box)_tower\..*\.conv\.bias",
    ),
    Architecture(
        name="retinanet_resnet50_fpn",
        blueprint="torchvision/retinanet",
        marks=(f"{_CLASS_HEAD}.cls_logits.weight",),
        renames=_RETINANET | _towers("conv", ["0", "2", "4", "6"]),  # the older layout comes second
        class_bias=_CLASS_BIAS,
        rows_per_class=9,
        published={"eeacb38b": _EPSILON_0},
    ),
    Architecture(
        name="maskrcnn_resnet50_fpn",
        blueprint="torchvision/mask_rcnn",
        marks=("roi_heads.mask_predictor.mask_fcn_logits.weight",),
        renames=_FASTER_RCNN | _MASK_BRANCH,
        class_bias=_CLASS_BIAS,
        rows_per_class=1,
        background=True,
        matrices=("masks.weight",),
        published={"bf2d0c1e": _EPSILON_0},
    ),
    Architecture(
        name="fasterrcnn_resnet50_fpn",
        blueprint="torchvision/faster_rcnn_fpn",
        marks=("roi_heads.box_predictor.cls_score.weight",),
        renames=_FASTER_RCNN,
        class_bias=_CLASS_BIAS,
        rows_per_class=1,
        background=True,
        published={"258fb6c6": _EPSILON_0},
    ),
    Architecture(
        name="ssd300_vgg16",
        blueprint="torchvision/ssd",
        marks=("backbone.scale_weight",),
        renames=_SSD,
        class_bias=_CLASS_BIAS,
        rows_per_class=4,
        background=True,
    ),
)
