"""Backbones from timm."""

import difflib
import functools
import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import timm
import torch
from pydantic import Field
from torch import Tensor, nn

from ops.node import Mismatch, Op, OpSettings
from ops.types import Grid, ImageType, MapType
from ops.values import Images


class DownloadError(OSError):
    """Published weights could not be fetched."""


@dataclass(frozen=True)
class _Stage:
    index: int  # timm's
    channels: int
    stride: int
    parameters: frozenset[str]  # all that the stage's output depends on


class Backbone(Op, name="backbone", kind="backbone"):
    """A timm network without its classifier.

    Its outputs are named after their strides: `c3` has stride 8, `c5` stride 32. The default output is
    the coarsest. Stages after the last one that is read are left out.
    """

    class Settings(OpSettings):
        name: str
        """A timm model, with or without its weights' tag: `resnet50`, `resnet50.tv_in1k`."""
        pretrained: bool = True
        """Start from the published weights."""
        freeze: str | None = None
        """Keep the weights up to this output, such as `c2`, as they are. Needs `pretrained`."""
        norm: Literal["batch", "frozen"] = "batch"
        """`frozen` fixes BatchNorm's statistics, scales and shifts. Needs `pretrained`."""
        norm_eps: float | None = Field(default=None, ge=0, le=1)
        """BatchNorm's epsilon. Left out, the model's own."""

    settings: Settings

    def infer(self, image: ImageType) -> dict[str, MapType]:
        settings = self.settings
        stages = self._stages(image)
        if settings.freeze is not None and settings.freeze not in stages:
            raise Mismatch(
                f"`{settings.name}` has no output `{settings.freeze}`",
                at="freeze",
                fix="use one of " + ", ".join(f"`{name}`" for name in stages),
            )
        if not settings.pretrained and (settings.freeze or settings.norm == "frozen"):
            raise Mismatch(
                "with `pretrained: false` the frozen weights would stay random",
                at="pretrained",
                fix="set `freeze` to `null` and `norm` to `batch` as well",
            )
        if settings.norm_eps == 0 and settings.norm != "frozen":
            raise Mismatch(
                "with `norm_eps: 0`, BatchNorm would divide by zero on a flat map",
                at="norm_eps",
                fix="raise it, or set `norm: frozen`",
            )
        if settings.pretrained and not self._published().has_weights:
            raise Mismatch(
                f"timm has no published weights for `{settings.name}`",
                at="name",
                fix="set `pretrained: false`",
            )
        return {
            name: MapType(stage.channels, Grid(stage.stride, _sides(image.grid.sides, stage.stride)))
            for name, stage in reversed(stages.items())
        }

    def build(self, image: ImageType) -> None:
        stages = self._stages(image)
        coarsest = next(reversed(stages))
        read = {name or coarsest for name in self.context.read} & stages.keys() or {coarsest}
        self.indices = {name: stage.index for name, stage in stages.items() if name in read}
        self.net = self._create(pretrained=False)
        frozen = stages[self.settings.freeze].parameters if self.settings.freeze else frozenset()
        # Some families keep the stages after the last output that is asked for. No gradient reaches those.
        reached = frozenset().union(*(stages[name].parameters for name in read))
        self.coarsest_stride = stages[coarsest].stride
        self.fixed_norms: list[nn.Module] = []
        for name, parameter in self.net.named_parameters():
            parameter.requires_grad_(name in reached and name not in frozen)
        for path, module in self.net.named_modules():
            if not isinstance(module, nn.BatchNorm2d):
                continue
            if self.settings.norm_eps is not None:
                module.eps = self.settings.norm_eps
            if self.settings.norm == "frozen":
                _parameters_to_buffers(module)
            if self.settings.norm == "frozen" or f"{path}.weight" in frozen:
                self.fixed_norms.append(module.eval())

    def forward(self, image: Images) -> dict[str, Tensor]:
        batch, _, height, width = image.pixels.shape
        # One image on a map of one cell has no batch statistics, so the running ones stand in.
        lone_cell = batch == 1 and max(height, width) <= self.coarsest_stride
        norms = self.net.modules() if lone_cell else ()
        paused = [norm.eval() for norm in norms if isinstance(norm, nn.BatchNorm2d) and norm.training]
        try:
            return dict(zip(self.indices, self.net(image.pixels), strict=True))
        finally:
            for norm in paused:
                norm.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self.fixed_norms:
            norm.eval()
        return self

    def load_pretrained(self) -> None:
        if not self.settings.pretrained:
            return
        try:
            published = self._create(pretrained=True)
        except Exception as error:  # the hub's client has many kinds, none of them ours to handle
            raise DownloadError(f"could not fetch the weights of `{self.settings.name}`: {error}") from error
        self.net.load_state_dict(published.state_dict())

    def normalization(self) -> tuple[list[float], list[float]]:
        published = self._published()
        return list(published.mean), list(published.std)

    def _create(self, pretrained: bool) -> nn.Module:
        indices = tuple(self.indices.values())
        return timm.create_model(self.settings.name, pretrained, features_only=True, out_indices=indices)

    def _published(self) -> Any:
        return timm.models.get_pretrained_cfg(self.settings.name) or timm.models.PretrainedCfg()

    def _stages(self, image: ImageType) -> dict[str, _Stage]:
        _require_known(self.settings.name)
        sides = image.grid.sides
        return _survey(self.settings.name, tuple(sorted({*sides[:2], sides[-1]})))


def _sides(image_sides: tuple[int, ...], stride: int) -> tuple[int, ...]:
    return tuple(math.ceil(side / stride) for side in image_sides)


def _require_known(name: str) -> None:
    """Only registered names: timm would follow `hf-hub:` and `local-dir:` to a download or a file."""
    architecture, _, tag = name.partition(".")
    if timm.is_model(architecture):
        known = timm.models.get_arch_pretrained_cfgs(architecture)
        if not tag or name in known:
            return
        near = difflib.get_close_matches(name, known, n=1)
    else:
        near = difflib.get_close_matches(architecture, timm.list_models(), n=1)
    fix = f"did you mean `{near[0]}`?" if near else "`timm.list_models()` lists the names"
    raise Mismatch(f"timm has no model `{name}`", at="name", fix=fix)


@functools.cache
def _survey(name: str, sides: tuple[int, ...]) -> dict[str, _Stage]:
    """Run the model on the meta device, to learn its stages and to prove that their maps tile the image."""
    unfit = functools.partial(
        Mismatch, at="name", fix="use a convolutional model that pads, such as a ResNet"
    )
    try:
        with torch.device("meta"), torch.inference_mode(False), torch.enable_grad():
            net: Any = timm.create_model(name, features_only=True).eval()
            runs = [net(torch.empty(1, 3, side, side)) for side in sides]
    except Exception as error:  # each architecture refuses in its own way
        raise unfit(f"`{name}` cannot give feature maps for images of several sizes: {error}") from error
    names = {parameter: path for path, parameter in net.named_parameters()}
    stages = {}
    layout = zip(net.feature_info.channels(), net.feature_info.reduction(), strict=True)
    for position, (channels, stride) in enumerate(layout):
        expected = [(1, channels, side, side) for side in _sides(sides, stride)]
        if [run[position].shape for run in runs] != expected:
            raise unfit(f"the stride-{stride} map of `{name}` does not tile the image")
        parameters = frozenset(names[leaf] for leaf in _leaves(runs[0][position]))
        index = net.feature_info.out_indices[position]
        stages[f"c{stride.bit_length() - 1}"] = _Stage(index, channels, stride, parameters)
    return stages


def _leaves(output: Tensor) -> list[nn.Parameter]:
    """The parameters that autograd would reach from `output`."""
    seen: set[Any] = set()
    waiting: list[Any] = [output.grad_fn]
    while waiting:
        function = waiting.pop()
        if function is not None and function not in seen:
            seen.add(function)
            waiting.extend(earlier for earlier, _ in function.next_functions)
    return [function.variable for function in seen if hasattr(function, "variable")]


def _parameters_to_buffers(module: nn.Module) -> None:
    for name, parameter in list(module.named_parameters(recurse=False)):
        delattr(module, name)
        module.register_buffer(name, parameter.detach())
