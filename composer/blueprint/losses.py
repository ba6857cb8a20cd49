"""Gathers the loss terms of a blueprint and of its parts."""

from __future__ import annotations

import sys

from composer.blueprint.graph import LossTerm
from composer.blueprint.instances import TOP, Instances, Part, Repeat, enclosing, join
from composer.blueprint.references import References
from composer.blueprint.report import Report
from composer.blueprint.tree import Entry
from composer.errors import suggest


def gather_losses(
    own: dict[str, Entry], instances: Instances, references: References, report: Report
) -> dict[str, LossTerm]:
    # Inner parts come first, so whoever uses a part can reweight or delete its losses.
    layers = [(part.path, part.losses) for part in instances.walk() if isinstance(part, Part)]
    written: dict[str, tuple[str, str, Entry]] = {}
    for scope, losses in [*layers, (TOP, own)]:
        for name, weight in losses.items():
            path = join(scope, name)
            if weight.is_null and written.pop(path, None) is None:
                _check_deletion(name, weight, scope, list(written), instances, report)
            elif not weight.is_null and not weight.broken:
                written[path] = (scope, name, weight)

    terms: dict[str, LossTerm] = {}
    scopes: dict[str, str] = {}
    for scope, name, weight in written.values():
        ref = references.single(Entry(name, weight.place, text=name), scope, "a loss")
        number = weight.value
        if (
            isinstance(number, bool)
            or not isinstance(number, int | float)
            or not 0 <= number <= sys.float_info.max
        ):
            message = f"the weight of `{name}` must be a finite number, 0 or more"
            report.error(weight.span, message, "write a number such as `1`, or `null` to drop the loss")
        elif ref is not None and scopes.get(str(ref)) == scope:
            report.error(weight.place, f"`{name}` is a loss that is listed already", "remove one of the two")
        elif ref is not None:
            terms[str(ref)], scopes[str(ref)] = LossTerm(ref, float(number)), scope
    return terms


def _check_deletion(
    name: str, deletion: Entry, scope: str, known: list[str], instances: Instances, report: Report
) -> None:
    """Deleting nothing inside a part is a misspelling. If the part is gone too, its loss rightly is."""
    path = join(scope, name)
    outers = (instances.by_path.get(join(scope, outer)) for outer in enclosing(name))
    in_part = any(isinstance(outer, Part | Repeat) for outer in outers)
    if in_part and path not in instances.by_path and not instances.is_reported(path):
        report.error(deletion.place, f"`losses` has no `{name}` to delete", suggest(path, known))
