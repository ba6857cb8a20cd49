"""Replaces each `share` by a copy of its owner that runs the same weights on other inputs."""

from __future__ import annotations

from dataclasses import replace

from composer.blueprint.instances import (
    Instance,
    Instances,
    Part,
    Repeat,
    Share,
    Step,
    broken_step,
    chained,
    enclosing,
    join,
    relative,
)
from composer.blueprint.limits import check_hops
from composer.blueprint.parts import bind_inputs
from composer.blueprint.report import Report
from composer.errors import suggest


def expand_shares(instances: Instances, report: Report) -> None:
    sharer = _Sharer(instances, report)
    for path in list(instances.by_path):
        sharer.settled(path)


class _Sharer:
    def __init__(self, instances: Instances, report: Report) -> None:
        self._instances = instances
        self._report = report
        self._waiting: list[str] = []  # shares whose owner is being looked for

    def settled(self, path: str) -> Instance | None:
        """The instance at `path`, expanded first if it is a share. None if there is none, or in a cycle."""
        share = self._instances.by_path.get(path)
        if not isinstance(share, Share):
            return share
        if path in self._waiting:
            loop = [relative(other, share.scope) for other in self._waiting[self._waiting.index(path) :]]
            message = f"`share` goes round in a circle: {' -> '.join([*loop, loop[0]])}"
            self._report.error(share.owner.span, message, "give one of these nodes its own `op` or `use`")
            return None
        check_hops(len(self._waiting), share.owner.span, "shares")
        self._waiting.append(path)
        owner = self._owner(share)
        self._waiting.pop()
        del self._instances.by_path[path]
        if owner is None:
            self._instances.add(broken_step(share))
        else:
            self._copy(owner, share, rewired=True)
        return self._instances.by_path[path]

    def _owner(self, share: Share) -> Instance | None:
        name = share.owner.text or ""
        path = join(share.scope, name)
        if path not in self._instances.by_path:  # it may lie inside another share
            for outer in enclosing(path):
                if outer in self._instances.by_path and self.settled(outer) is None:
                    return None
        if path in self._instances.by_path:
            owner = self.settled(path)
            if isinstance(owner, Part | Repeat):
                for member in list(self._instances.walk(owner.members)):
                    if self.settled(member.path) is None:
                        return None
            return owner
        if not self._instances.is_reported(path):
            others = [
                other
                for other in self._instances.names_in(share.scope)
                if join(share.scope, other) != share.path
            ]
            self._report.error(share.owner.span, f"there is no node `{name}` to share", suggest(name, others))
        return None

    def _copy(self, owner: Instance, at: Instance, *, rewired: bool) -> bool:
        """Add a copy of `owner` with the path, scope and feeds of `at`. `rewired`: those feeds are new."""
        copy = replace(owner, path=at.path, span=at.span, scope=at.scope, feeds=at.feeds)
        if isinstance(copy, Step) and copy.op is not None:
            copy.shares = copy.shares or owner.path
        if isinstance(copy, Part) and rewired:
            copy.feeds = bind_inputs(at, copy.inputs, self._report)
        if not self._instances.add(copy):
            return False
        if isinstance(copy, Part | Repeat):
            originals, copy.members = copy.members, []
            for original in (self._instances.by_path[path] for path in originals):
                path = join(at.path, relative(original.path, owner.path))
                if isinstance(copy, Repeat):
                    member = Instance(path, at.span, at.scope, at.feeds)
                    # Inside a copied part the copies read each other by names that still hold.
                    member.feeds = chained(at.feeds, copy) if rewired else original.feeds
                else:
                    member = Instance(path, original.span, at.path, original.feeds)
                if self._copy(original, member, rewired=rewired and isinstance(copy, Repeat)):
                    copy.members.append(path)
        return True
