"""Trees of classes, and how a graph of concepts becomes one (YOLO9000's WordTree, section 4)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

ROOT = -1  # the parent of a class that has none

Tree = dict[str, str | None]  # name -> its parent's name
Concepts = Mapping[str, Sequence[str]]  # name -> the broader concepts; every one of those is a key too


def breadth_first(tree: Tree) -> tuple[list[str], list[int]]:
    """The names and each one's parent index. Siblings are adjacent, in the order that `tree` has them."""
    children = defaultdict(list)
    for name, parent in tree.items():
        children[parent].append(name)
    names, parents = list(children[None]), [ROOT] * len(children[None])
    for index, name in enumerate(names):  # the list grows as it is read
        names += children[name]
        parents += [index] * len(children[name])
    return names, parents


def tree_of_concepts(
    concepts: Concepts, wanted: Iterable[str], count_steps: Callable[[int], None] = lambda _: None
) -> Tree:
    """The wanted concepts, each with one path to a root. Raises `graphlib.CycleError`.

    Those with only one path go in first; then each other one, in order, by the path that adds the fewest
    edges. `count_steps` hears of the edges searched, and may raise to end the search.
    """
    one_path: dict[str, bool] = {}
    for name in TopologicalSorter(concepts).static_order():
        broader = concepts[name]
        one_path[name] = not broader or (len(broader) == 1 and one_path[broader[0]])
    tree: Tree = {}
    for name in sorted(wanted, key=lambda name: not one_path[name]):
        tree |= _shortest_branch(name, concepts, tree, count_steps)
    return {name: tree[name] for name in concepts if name in tree}


def _shortest_branch(start: str, concepts: Concepts, tree: Tree, count_steps: Callable[[int], None]) -> Tree:
    """What joins `start` to the tree, or to a new root if that is nearer. Ties go to the first listed."""
    below: dict[str, str | None] = {start: None}
    level = [start]
    while not (ends := [n for n in level if n in tree] or [n for n in level if not concepts[n]]):
        edges = [(name, broader) for name in level for broader in concepts[name]]
        count_steps(len(edges))
        level = []
        for name, broader in edges:
            if broader not in below:
                below[broader] = name
                level.append(broader)
    parent = ends[0]
    branch: Tree = {} if parent in tree else {parent: None}
    while (child := below[parent]) is not None:
        branch[child] = parent
        parent = child
    return branch
