"""The base of every error that is the user's to fix."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in what the user gave us. The command line prints it without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A fix for a name that was not found: the nearest known one, else the choices."""
    choices = list(dict.fromkeys(known))
    if near := difflib.get_close_matches(name, choices, n=1):
        return f"did you mean `{near[0]}`?"
    if not choices:
        return "remove it"
    listed = ", ".join(f"`{choice}`" for choice in choices[:12])
    return f"use one of {listed}" + (f" and {len(choices) - 12} more" if len(choices) > 12 else "")
