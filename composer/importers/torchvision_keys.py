"""torchvision's detectors, as tables from their keys to ours.

The published COCO files predate the wrapping of convolutions in a `Sequential`, so `.0` is optional.
"""

from composer.importers.architecture import Architecture

_CLASS_HEAD, _BOX_HEAD = "head.classification_head", "head.regression_head"

_RESNET_P3_TO_P7 = {
    "backbone.body": "body.net",
    **{rf"backbone.fpn.inner_blocks.{at}(\.0)?": f"p{at + 3}.lateral.conv" for at in range(3)},
    **{rf"backbone.fpn.layer_blocks.{at}(\.0)?": f"p{at + 3}.output.conv" for at in range(3)},
    "backbone.fpn.extra_blocks.(p6|p7)": r"\1.block.conv",
}
_PREDICTORS = {f"{_CLASS_HEAD}.cls_logits": "logits.levels.0", f"{_BOX_HEAD}.bbox_reg": "boxes.levels.0"}


def _towers(layer: str, places: list[str]) -> dict[str, str]:
    """`places` says where their towers keep the `layer` of each block."""
    return {
        f"{head}.conv.{place}": f"{tower}.levels.0.{block}.{layer}"
        for head, tower in ((_CLASS_HEAD, "class_tower"), (_BOX_HEAD, "box_tower"))
        for block, place in enumerate(places)
    }


_RETINANET = _RESNET_P3_TO_P7 | _PREDICTORS | _towers("conv", ["0.0", "1.0", "2.0", "3.0"])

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
        class_bias="logits.levels.0.bias",
        rows_per_class=1,
    ),
    Architecture(
        name="retinanet_resnet50_fpn_v2",
        blueprint="torchvision/retinanet_v2",
        marks=(f"{_CLASS_HEAD}.cls_logits.weight", f"{_CLASS_HEAD}.conv.0.1.weight"),
        renames=_RETINANET | _towers("norm", ["0.1", "1.1", "2.1", "3.1"]),
        class_bias="logits.levels.0.bias",
        rows_per_class=9,
        zeros=r"(class|box)_tower\..*\.conv\.bias",
    ),
    Architecture(
        name="retinanet_resnet50_fpn",
        blueprint="torchvision/retinanet",
        marks=(f"{_CLASS_HEAD}.cls_logits.weight",),
        renames=_RETINANET | _towers("conv", ["0", "2", "4", "6"]),  # the older layout comes second
        class_bias="logits.levels.0.bias",
        rows_per_class=9,
        published={"eeacb38b": ("body.norm_eps=0",)},
    ),
)
