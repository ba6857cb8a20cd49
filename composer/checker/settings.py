"""Validates settings with pydantic, and puts its complaints at their places in the file."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from composer.blueprint.diagnostics import Span
from composer.blueprint.scalars import read_scalar
from composer.blueprint.tree import Entry
from composer.checker.report import Report
from composer.checker.typed import MODES, Mode
from composer.errors import suggest
from ops import Mismatch

Model = TypeVar("Model", bound=BaseModel)
_PLAINER = {
    "a valid integer": "a whole number",
    "a valid string": "text",
    "a valid ": "a ",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
}


def entries(settings: Entry) -> dict[str, Entry]:
    return settings.value if isinstance(settings.value, dict) else {}


def per_mode(settings: Entry) -> dict[str, Entry]:
    """The settings that are written as `{train: ..., predict: ...}`."""
    return {name: entry for name, entry in entries(settings).items() if entries(entry).keys() & set(MODES)}


def in_mode(settings: Entry, mode: Mode) -> Entry:
    chosen = {name: replace(entries(e)[mode], key_span=e.key_span) for name, e in per_mode(settings).items()}
    return replace(settings, value=entries(settings) | chosen)


def validate(
    model: type[Model], settings: Entry, owner: str, home: Span, report: Report, ports: Collection[str] = ()
) -> Model | None:
    """`owner` names what has the settings, and `home` is where to report one that is missing."""
    try:
        return model.model_validate(settings.plain())
    except ValidationError as invalid:
        # A value that fits no member of a union fails once for each; the deepest complaint is the useful one.
        located = [(error, *_locate(settings, error["loc"])) for error in invalid.errors()]
        paths = [path for _, _, path in located]
        reported = set()
        for error, entry, path in located:
            about_key = error["type"] in ("missing", "extra_forbidden")
            refined = any(len(other) > len(path) and other[: len(path)] == path for other in paths)
            if about_key or not (refined or path in reported):
                reported.add(path)
                span = home if entry is settings else entry.span
                _explain(error, model, entry, span, path, owner, ports, report)
    return None


def _locate(entry: Entry, location: Sequence[str | int]) -> tuple[Entry, tuple[str | int, ...]]:
    """Follow a pydantic location, passing over the steps that name a union's member."""
    path = []
    for step in location:
        inside: dict[Any, Entry] = (
            dict(enumerate(entry.value)) if isinstance(entry.value, list) else entries(entry)
        )
        if step in inside:
            entry = inside[step]
            path.append(step)
    return entry, tuple(path)


def _explain(
    error: ErrorDetails,
    model: type[BaseModel],
    entry: Entry,
    span: Span,
    path: tuple[str | int, ...],
    owner: str,
    ports: Collection[str],
    report: Report,
) -> None:
    kind, last = error["type"], str(error["loc"][-1]) if error["loc"] else owner
    if kind not in ("union_tag_not_found", "model_attributes_type"):
        model, owner = _innermost(model, owner, error["loc"])
    if isinstance(mismatch := error.get("ctx", {}).get("error"), Mismatch):
        culprit = entries(entry).get(mismatch.at)
        report.error(culprit.span if culprit else span, mismatch.message, mismatch.fix)
    elif kind == "missing":
        report.error(span, f"`{owner}` needs the setting `{last}`", f"add {_about(model, last)}")
    elif kind == "extra_forbidden":
        fix = f"it is a port: move it into `in: {{{last}: ...}}`" if last in ports else None
        known = [name for name in model.model_fields if name != "op"]
        report.error(
            entry.key_span or span, f"`{owner}` has no setting `{last}`", fix or suggest(last, known)
        )
    elif kind == "union_tag_invalid":
        tag, tags = error["ctx"]["tag"], error["ctx"]["expected_tags"].replace("'", "").split(", ")
        report.error(entries(entry)["op"].span, f"`{path[0]}` has no op `{tag}`", suggest(tag, tags))
    elif kind in ("union_tag_not_found", "model_attributes_type"):
        example = next(_models(model.model_fields[str(path[0])].annotation)).model_fields["op"].annotation
        what = f"each entry of `{path[0]}`" if len(path) > 1 else f"`{path[0]}`"
        report.error(span, f"{what} is a map with an `op`", f"write it like `{{op: {get_args(example)[0]}}}`")
    else:
        name = next((step for step in reversed(path) if isinstance(step, str)), owner)
        wanted = error["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("'", "`")
        for theirs, ours in _PLAINER.items():
            wanted = wanted.replace(theirs, ours)
        if kind in ("too_short", "too_long"):
            message = f"`{name}` {wanted.removeprefix('List ').replace(' after validation', '')}"
        else:
            message = f"`{name}` {wanted}, not {_shown(entry)}"
        report.error(span, message, _fix_for_value(kind, entry, model, name))


def _fix_for_value(kind: str, entry: Entry, model: type[BaseModel], name: str) -> str:
    if kind == "literal_error" and name in model.model_fields:
        return suggest(str(entry.value), get_args(model.model_fields[name].annotation))
    if kind == "bool_type":
        return "write `true` or `false`"
    if kind == "list_type":
        return f"put it in brackets. {_about(model, name)}"
    quoted = isinstance(entry.value, str) and type(read_scalar(entry.value)) in (int, float)
    if quoted and kind in ("int_type", "float_type"):
        return "remove the quotes"
    return f"change {_about(model, name)}"


def _innermost(
    model: type[BaseModel], owner: str, location: Sequence[str | int]
) -> tuple[type[BaseModel], str]:
    """The model that holds the faulty key, and its name: a nested one, or else `model` itself."""
    field = model.model_fields.get(str(location[0])) if len(location) > 1 else None
    nested = list(_models(field.annotation if field else None))
    for inner in nested:
        name = (
            get_args(inner.model_fields["op"].annotation)[0]
            if "op" in inner.model_fields
            else str(location[-2])
        )
        if len(nested) == 1 or name in location[:-1]:
            return inner, name
    return model, owner


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def _about(model: type[BaseModel], name: str) -> str:
    field = model.model_fields.get(name)
    return f"`{name}`: {field.description}" if field and field.description else f"`{name}`"


def _shown(entry: Entry) -> str:
    if isinstance(entry.value, dict | list):
        return "a map" if isinstance(entry.value, dict) else "a list"
    return f"the text `{entry.value}`" if isinstance(entry.value, str) else f"`{entry.text or entry.value}`"
