"""Writes the op reference from the classes: `python -m composer.reference > docs/ops.md`."""

import inspect
import json
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from composer.data.augment import Augmentation
from composer.data.fitting import InputSpec
from composer.training.recipe import Recipe
from ops import OPS, Op
from ops.ports import Port

AUGMENTATIONS: tuple[type[BaseModel], ...] = get_args(get_args(Augmentation)[0])

# In the order that data flows through a detector. A kind that is not here comes last.
_KIND_TITLES = {
    "backbone": "Backbones",
    "layer": "Layers",
    "neck": "Necks",
    "priors": "Priors",
    "regions": "Regions",
    "head": "Heads",
    "assigner": "Assigners",
    "loss": "Losses",
    "postprocess": "Post-processing",
}
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "text"}
_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}
_INTRODUCTION = """\
# Ops and settings

Generated from the classes by `python -m composer.reference > docs/ops.md`. [The language](language.md) tells
how nodes are written. `in: x` feeds an op's first port, and a port named `image` is wired for you. The image
passes for a feature map, and a feature map for a pyramid of one level. A setting with no default shown may be
left out, unless it is marked required."""


def reference_page() -> str:
    return "\n\n".join(block for block in _blocks() if block) + "\n"


def _blocks() -> Iterator[str]:
    by_title: dict[str, list[type[Op]]] = {title: [] for title in _KIND_TITLES.values()}
    for op in OPS.values():
        if op.__module__.startswith("ops."):  # not those that a user's program has registered
            by_title.setdefault(_KIND_TITLES.get(op.kind, op.kind.capitalize()), []).append(op)
    index = [[title, ", ".join(_link(op.name) for op in ops)] for title, ops in by_title.items()]
    index.append(
        ["Outside the graph", f"{_link('input')}, {_link('train')}, [augmentations](#augmentations)"]
    )
    yield _INTRODUCTION
    yield _table(["Kind", "Names"], index)
    for title, ops in by_title.items():
        yield f"## {title}"
        for op in ops:
            yield from (f"### `{op.name}`", _prose(op.__doc__), _signature(op), _settings_table(op.Settings))
    for key, about, model in (
        ("input", "How an image is scaled, padded and normalised.", InputSpec),
        ("train", "The training recipe.", Recipe),
    ):
        yield from (f"## `{key}`", about, _settings_table(model))
        for nested in nested_settings(model):
            yield from _section(nested)
    yield from ("## Augmentations", "Listed in `train`, as in `augment: [{op: flip}, {op: zoom, most: 2}]`.")
    for augmentation in AUGMENTATIONS:
        yield from _section(augmentation)


def nested_settings(model: type[BaseModel]) -> list[type[BaseModel]]:
    """The maps inside a model's settings, at any depth, but for augmentations."""

    def inside(annotation: Any) -> Iterator[type[BaseModel]]:
        if _is_settings(annotation) and annotation not in AUGMENTATIONS:
            yield from (annotation, *nested_settings(annotation))
        for argument in get_args(annotation):
            yield from inside(argument)

    return list(
        dict.fromkeys(found for field in model.model_fields.values() for found in inside(field.annotation))
    )


def _is_settings(annotation: Any) -> bool:
    return (
        get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel)
    )


def _section(model: type[BaseModel]) -> tuple[str, str, str]:
    return f"### `{_name_of(model)}`", _prose(model.__doc__), _settings_table(model)


def _name_of(model: type[BaseModel]) -> str:
    tag = model.model_fields.get("op")
    return get_args(tag.annotation)[0] if tag else model.__name__.lower()


def settings_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """An augmentation's `op` names it, and is no setting."""
    return {name: field for name, field in model.model_fields.items() if name != "op"}


def _link(name: str) -> str:
    return f"[`{name}`](#{name})"


def _prose(docstring: str | None) -> str:
    return inspect.cleandoc(docstring or "")


def _signature(op: type[Op]) -> str:
    returned = get_type_hints(op.infer)["return"]
    if get_origin(returned) is dict:
        gives = f"{get_args(returned)[1].noun} for each output"
    else:
        gives = " or ".join(kind.noun for kind in get_args(returned) or [returned] if kind is not NoneType)
    return f"**In:** {', '.join(map(_port, op.ports.values()))}. **Out:** {gives}."


def _port(port: Port) -> str:
    noun = f"a list, each {port.noun}" if port.many else port.noun
    return f"`{port.name}` ({noun}{', optional' if port.optional else ''})"


def _settings_table(model: type[BaseModel]) -> str:
    rows = [
        [f"`{name}`", _type(field.annotation, field.metadata), _default(field), field.description or ""]
        for name, field in settings_of(model).items()
    ]
    return _table(["Setting", "Takes", "Default", "Meaning"], rows) if rows else ""


def _type(annotation: Any, constraints: list[Any]) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation == Augmentation:
        return "[augmentation](#augmentations)"
    if _is_settings(annotation):
        return _link(_name_of(annotation))
    if origin is dict:
        return f"map of names to {_type(arguments[1], [])}"
    if origin is Annotated:
        inner = [rule for extra in arguments[1:] for rule in getattr(extra, "metadata", [extra])]
        return _type(arguments[0], constraints + inner)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin in (Union, UnionType):
        return " or ".join(_type(member, constraints) for member in arguments if member is not NoneType)
    if origin is list:
        element = _type(arguments[0], [])
        return f"list of ({element})" if " or " in element else f"list of {element}"
    bounds = {key: getattr(rule, key) for key in _BOUNDS for rule in constraints if hasattr(rule, key)}
    if bounds.keys() == {"ge", "le"}:
        return f"{_TYPE_NAMES[annotation]} {bounds['ge']} to {bounds['le']}"
    limits = " and ".join(f"{_BOUNDS[key]} {limit}" for key, limit in bounds.items())
    return f"{_TYPE_NAMES[annotation]} {limits}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _table(titles: list[str], rows: list[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *cells])


if __name__ == "__main__":
    print(reference_page(), end="")
