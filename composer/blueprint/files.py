"""Finds blueprint files, the user's and the shipped ones, and reads their text."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span
from composer.blueprint.limits import MAX_BYTES, MAX_INCLUDE_DEPTH, LimitError
from composer.blueprint.source import Source
from composer.errors import UserError, suggest

SHIPPED_FOLDER = Path(__file__).parent.parent.parent / "blueprints"
PARTS_PREFIX = "parts/"
_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class BlueprintFile:
    """Two of these are equal when they are the same file, by whatever path."""

    real_path: Path
    label: str = field(compare=False)  # as diagnostics show it
    name: str = field(compare=False)
    shipped: bool = field(compare=False)


def shipped_names() -> list[str]:
    """Every shipped blueprint, parts left out."""
    return [name for name in _shipped_files() if not name.startswith(PARTS_PREFIX)]


def find_blueprint(source: str | Path) -> BlueprintFile:
    """The file that a user named: a path, else a shipped name, else a path less its suffix."""
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"a blueprint is a path or a shipped name, not a {type(source).__name__}")
    text = os.fspath(source)
    if text.lower().endswith(".safetensors"):
        raise UserError(
            f"{text}: a model file is not a blueprint; name a blueprint, and give this file to --weights"
        )
    found = _user_file(Path(text)) or _shipped_file(Path(text).as_posix()) or _file_near(Path(), text)
    if found is None:
        known = [*shipped_names(), *_neighbours(Path(), text)]
        fix = suggest(text, known) if known else "give the path of a YAML file"
        raise UserError(f"`{text}` is neither a file nor a shipped blueprint: {fix}")
    return found


def find_included(name: str, span: Span, includer: BlueprintFile | None, what: str) -> BlueprintFile:
    """The file that `extends` or `use` names in `includer`, which is None for the command line."""
    folder = None if includer and includer.shipped else Path(includer.label).parent if includer else Path()
    beside = None if folder is None else _file_near(folder, name)
    shipped = _shipped_file(name)
    # A file named after the shipped blueprint that it varies does not mean itself.
    found = (shipped or beside) if beside == includer else (beside or shipped)
    if found is not None:
        return found
    known = [other for other in _shipped_files() if other.startswith(PARTS_PREFIX) == (what == "part")]
    notes: tuple[str, ...] = ()
    if folder is not None:
        known += [other for other in _neighbours(folder, name) if _file_near(folder, other) != includer]
        notes = (f"looked for `{folder / name}`, then among the shipped names",)
    fix = suggest(name, known) if known else "give its path, relative to this file"
    raise BlueprintError([Diagnostic(span, f"there is no {what} `{name}`", fix, notes)])


def find_attachment(path: str, span: Span, includer: BlueprintFile | None) -> BlueprintFile:
    """The data file, such as a class tree, that `includer` names. None stands for the command line."""
    if includer is None:
        folder = Path()
    else:
        folder = (includer.real_path if includer.shipped else Path(includer.label)).parent
    found = _user_file(folder / path)
    if found is None:
        fix = f"give its path, relative to {'this file' if includer else 'the working directory'}"
        raise BlueprintError([Diagnostic(span, f"there is no file `{folder / path}`", fix)])
    return found


def check_inclusion(file: BlueprintFile, includers: Sequence[BlueprintFile], span: Span) -> None:
    if file in includers:
        loop = " -> ".join(other.label for other in [*includers[includers.index(file) :], file])
        raise LimitError(span, f"`{file.label}` includes itself", f"break the loop {loop}")
    if len(includers) > MAX_INCLUDE_DEPTH:
        message = f"files include each other deeper than the limit of {MAX_INCLUDE_DEPTH}"
        raise LimitError(span, message, "merge some of the files")


def read_source(file: BlueprintFile, via: Span | None) -> Source:
    start = Span(file.label, 1, 1, 1, "", via)
    try:
        with file.real_path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        fault = Diagnostic(
            via or start, f"cannot read `{file.label}`: {error.strerror}", "check its permissions"
        )
        raise BlueprintError([fault]) from None
    if len(data) > MAX_BYTES:
        message = f"the file is larger than the limit of {MAX_BYTES:,} bytes"
        raise LimitError(start, message, "check that it is the right file")
    try:
        return Source(data.decode("utf-8-sig"), file.label, via)
    except UnicodeDecodeError as error:
        readable = error.object[: error.start].decode() + "?"
        span = Source(readable, file.label, via).span_at(len(readable) - 1)
        raise BlueprintError([Diagnostic(span, "the file is not UTF-8 text", "save it as UTF-8")]) from None


def _shipped_files() -> list[str]:
    paths = SHIPPED_FOLDER.rglob("*.yaml")
    return sorted(path.relative_to(SHIPPED_FOLDER).with_suffix("").as_posix() for path in paths)


def _shipped_file(name: str) -> BlueprintFile | None:
    name = name.removesuffix(".yaml")
    if name not in _shipped_files():
        return None
    return BlueprintFile((SHIPPED_FOLDER / f"{name}.yaml").resolve(), f"blueprints/{name}.yaml", name, True)


def _user_file(path: Path) -> BlueprintFile | None:
    try:
        if not path.is_file():
            return None
    except OSError:  # a name too long, a folder closed to us
        return None
    real_path, shipped_folder = path.resolve(), SHIPPED_FOLDER.resolve()
    if real_path.is_relative_to(shipped_folder) and real_path.suffix == ".yaml":
        return _shipped_file(real_path.relative_to(shipped_folder).as_posix())
    return BlueprintFile(real_path, str(path), path.stem, False)


def _file_near(folder: Path, name: str) -> BlueprintFile | None:
    candidates = (_user_file(folder / f"{name}{suffix}") for suffix in ("", *_SUFFIXES))
    return next((found for found in candidates if found is not None), None)


def _neighbours(folder: Path, name: str) -> list[str]:
    """The YAML files in the folder where `name` would be, spelled the way `name` is."""
    written = Path(name)
    try:
        paths = sorted(path for path in (folder / written.parent).iterdir() if path.suffix in _SUFFIXES)
    except (OSError, ValueError):
        return []
    return [str(written.parent / (path.name if written.suffix else path.stem)) for path in paths]
