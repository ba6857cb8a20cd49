"""Everything that is not a command's result goes to stderr through here."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")

# No markup or emoji: messages quote names and paths that users chose.
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def counted(items: Iterable[Item], total: int, what: str) -> Iterable[Item]:
    """Shows a bar in a terminal."""
    hidden = not messages.is_terminal
    return track(items, escape(what), total, console=messages, transient=True, disable=hidden)
