"""Pass: folds each BatchNorm into the convolution before it. For prediction only."""

from collections import Counter

from timm.layers import BatchNormAct2d
from torch import fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ops.blocks import BatchNorm

# Exact types: a subclass may standardise its kernel, or normalise in some other way.
_NORMS = (nn.BatchNorm2d, BatchNorm, BatchNormAct2d)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, nn.Conv2d | nn.BatchNorm2d) or not any(module.children())


def fold_norms(module: nn.Module) -> None:
    """Rewrites `module` in place. It gives convolutions new tensors, and never writes to the old ones."""
    if not any(type(inner) in _NORMS for inner in module.modules()):
        return
    try:
        graph = _Tracer().trace(module)
    except Exception:  # containers and shape-dependent code do not trace, but their children may
        for child in module.children():
            fold_norms(child)
        return
    calls = [node for node in graph.nodes if node.op == "call_module"]
    times_called = Counter(node.target for node in calls)
    once = {node: module.get_submodule(node.target) for node in calls if times_called[node.target] == 1}
    for node, conv in once.items():
        if type(conv) is nn.Conv2d and len(node.users) == 1:
            (reader,) = node.users
            norm = once.get(reader)
            if isinstance(norm, nn.BatchNorm2d) and type(norm) in _NORMS and norm.running_var is not None:
                module.set_submodule(str(reader.target), _fold(conv, norm))


def _fold(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Module:
    """Returns what is left of the norm."""
    assert norm.running_mean is not None and norm.running_var is not None
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
