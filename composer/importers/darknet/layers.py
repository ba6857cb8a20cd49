"""The sections that turn maps into a map."""

import math
from collections.abc import Callable, Sequence

from composer.importers.darknet.cfg import Section
from composer.importers.darknet.draft import Draft, Map

_ACTIVATIONS = {"linear": "none", "leaky": "leaky_relu", "relu": "relu", "swish": "silu"}
_NORM_EPS = 1e-6  # as in `parts/darknet_conv`


class Earlier:
    """The outputs of the layers so far. Those that became heads have none."""

    def __init__(self, section: Section, outputs: Sequence[Map | None]) -> None:
        self._section, self._outputs = section, outputs  # the image comes first

    @property
    def previous(self) -> Map:
        return self._map(len(self._outputs) - 1, None)

    def listed(self, key: str) -> list[Map]:
        maps = []
        for number in self._section.integers(key):
            at = len(self._outputs) + number if number < 0 else number + 1
            if not 0 < at < len(self._outputs):
                raise self._section.error("names a layer that does not come before this one", key)
            maps.append(self._map(at, key))
        return maps

    def _map(self, at: int, key: str | None) -> Map:
        output = self._outputs[at]
        if output is None:
            raise self._section.error(f"reads the predictions of layer {at - 1}, which is not supported", key)
        return output


def activation_of(section: Section) -> str:
    return section.choice("activation", "logistic", _ACTIVATIONS)


def kernel_of(section: Section) -> tuple[int, bool]:
    """A convolution's side, and whether it is padded."""
    kernel, padding = section.count("size", 1), section.count("padding", 0, least=0)
    padding = kernel // 2 if section.flag("pad") else padding
    if kernel % 2 == 0:
        raise section.error("is not supported: a kernel's side must be odd", "size")
    if padding not in (0, kernel // 2):
        raise section.error(f"is not supported, only 0 or {kernel // 2}", "padding")
    section.require(dilation=1, binary=0, xnor=0, flipped=0, antialiasing=0)
    return kernel, padding == kernel // 2


def _convolutional(draft: Draft, section: Section, earlier: Earlier) -> Map:
    source, (kernel, padded) = earlier.previous, kernel_of(section)
    channels, stride, groups = (section.count(key, 1) for key in ("filters", "stride", "groups"))
    normed, activation = section.flag("batch_normalize"), activation_of(section)
    side = (source.side - (1 if padded else kernel)) // stride + 1
    role = "down" if stride > 1 else "depthwise" if 1 < groups == channels else "conv"
    made = draft.new_map(role, channels, side, source.stride * stride)
    draft.add(
        section,
        made.node,
        "conv",
        source.node,
        channels=channels,
        kernel=kernel,
        stride=stride if stride > 1 else None,
        groups=groups if groups > 1 else None,
        padded=None if padded else False,
        norm="batch" if normed else None,
        norm_eps=_NORM_EPS if normed else None,
        activation=None if activation == "none" else activation,
    )
    return made


def _local(draft: Draft, section: Section, earlier: Earlier) -> Map:
    # Darknet pads this layer by `pad` pixels, whatever its size.
    if (section.count("size", 1), section.count("stride", 1), section.count("pad", 0, least=0)) != (3, 1, 1):
        raise section.error("is supported only with `size=3`, `stride=1` and `pad=1`")
    source, channels = earlier.previous, section.count("filters", 1)
    made = draft.new_map("local", channels, source.side, source.stride)
    activation = activation_of(section)
    draft.add(section, made.node, "locally_connected", source.node, channels=channels, activation=activation)
    return made


def _connected(draft: Draft, section: Section, earlier: Earlier) -> Map:
    section.require(batch_normalize=0)
    source, channels = earlier.previous, section.count("output", 1)
    made = draft.new_map("fc", channels, 1, draft.side)
    draft.add(section, made.node, "linear", source.node, channels=channels, activation=activation_of(section))
    return made


def _maxpool(draft: Draft, section: Section, earlier: Earlier) -> Map:
    source, stride = earlier.previous, section.count("stride", 1)
    kernel = section.count("size", stride)
    section.require(padding=kernel - 1, maxpool_depth=0, antialiasing=0)
    made = draft.new_map("pool", source.channels, math.ceil(source.side / stride), source.stride * stride)
    draft.add(section, made.node, "max_pool", source.node, kernel=kernel, stride=stride)
    return made


def _avgpool(draft: Draft, section: Section, earlier: Earlier) -> Map:
    made = draft.new_map("mean", earlier.previous.channels, 1, draft.side)
    draft.add(section, made.node, "global_pool", earlier.previous.node)
    return made


def _route(draft: Draft, section: Section, earlier: Earlier) -> Map:
    section.require(groups=1, group_id=0)
    maps = earlier.listed("layers")
    if len(maps) == 1:
        return maps[0]
    made = draft.new_map("join", sum(each.channels for each in maps), maps[0].side, maps[0].stride)
    draft.add(section, made.node, "concat", [each.node for each in maps])
    return made


def _shortcut(draft: Draft, section: Section, earlier: Earlier) -> Map:
    section.require(alpha=1, beta=1)
    section.choice("activation", "linear", {"linear": None})
    source = earlier.previous
    made = draft.new_map("sum", source.channels, source.side, source.stride)
    draft.add(section, made.node, "add", [each.node for each in (source, *earlier.listed("from"))])
    return made


def _upsample(draft: Draft, section: Section, earlier: Earlier) -> Map:
    section.require(scale=1)
    source, factor = earlier.previous, section.count("stride", 2, least=2)
    made = draft.new_map("up", source.channels, source.side * factor, source.stride // factor)
    draft.add(section, made.node, "upsample", source.node, factor=factor)
    return made


def _reorg(draft: Draft, section: Section, earlier: Earlier) -> Map:
    section.require(reverse=0, flatten=0, extra=0)
    source, factor = earlier.previous, section.count("stride", 1, least=2)
    made = draft.new_map("stack", source.channels * factor**2, source.side // factor, source.stride * factor)
    draft.add(section, made.node, "space_to_depth", source.node, factor=factor, order="flat")
    return made


def _dropout(draft: Draft, section: Section, earlier: Earlier) -> Map:
    section.cannot_follow(dropblock=0, dropblock_size_rel=None, dropblock_size_abs=None)
    source = earlier.previous
    made = draft.new_map("drop", source.channels, source.side, source.stride)
    draft.add(section, made.node, "dropout", source.node, probability=section.number("probability", 0.5))
    return made


LAYERS: dict[str, Callable[[Draft, Section, Earlier], Map]] = {
    "convolutional": _convolutional,
    "local": _local,
    "connected": _connected,
    "maxpool": _maxpool,
    "avgpool": _avgpool,
    "route": _route,
    "shortcut": _shortcut,
    "upsample": _upsample,
    "reorg": _reorg,
    "dropout": _dropout,
}
