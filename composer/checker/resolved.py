"""A checked blueprint as one self-contained document: parts inlined, defaults written out."""

from typing import Any

from composer.blueprint import classes_document
from composer.blueprint.graph import FORMAT, NodeSpec
from composer.checker.typed import Checked, Mode
from ops import OPS, OpSettings


def resolved_document(checked: Checked) -> dict[str, Any]:
    """Later changes to a default, a parent or a part cannot alter what this describes."""
    blueprint = checked.blueprint
    return {
        "format": FORMAT,
        **({"doc": blueprint.doc} if blueprint.doc else {}),
        **({"classes": classes_document(blueprint)} if blueprint.classes else {}),
        "nodes": {path: _node(spec, checked) for path, spec in blueprint.nodes.items()},
        "losses": {name: term.weight for name, term in blueprint.losses.items()},
        "outputs": {name: str(ref) for name, ref in blueprint.outputs.items()},
        "input": _written_out(checked.input),
        "train": _written_out(checked.recipe),
    }


def _node(spec: NodeSpec, checked: Checked) -> dict[str, Any]:
    first_port = next(iter(OPS[str(spec.op)].ports))
    wiring = {
        wiring.port or first_port: list(map(str, wiring.wire))
        if isinstance(wiring.wire, list)
        else str(wiring.wire)
        for wiring in spec.wiring
    }
    head = {"share": spec.shares} if spec.shares else {"op": spec.op}
    settings = {} if spec.shares else _settings(checked.settings[spec.path])
    return head | ({"in": wiring} if wiring else {}) | settings


def _settings(by_mode: dict[Mode, OpSettings]) -> dict[str, Any]:
    train, predict = _written_out(by_mode["train"]), _written_out(by_mode["predict"])
    return {
        name: value if value == predict[name] else {"train": value, "predict": predict[name]}
        for name, value in train.items()
    }


def _written_out(settings: OpSettings) -> dict[str, Any]:
    return settings.model_dump(exclude_none=True)
