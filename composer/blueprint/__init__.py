"""The blueprint language: text to a flat, untyped graph. It knows nothing of which ops exist."""

from composer.blueprint.classes import classes_document
from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span
from composer.blueprint.dump import dump_blueprint
from composer.blueprint.files import shipped_names
from composer.blueprint.graph import Blueprint
from composer.blueprint.loader import load_blueprint, parse_blueprint

__all__ = [
    "Blueprint",
    "BlueprintError",
    "Diagnostic",
    "Span",
    "classes_document",
    "dump_blueprint",
    "load_blueprint",
    "parse_blueprint",
    "shipped_names",
]
