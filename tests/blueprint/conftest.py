from textwrap import dedent

import pytest

from composer.blueprint import BlueprintError, files, load_blueprint

BASE = """
doc: The base.
params: {width: 8, depth: 2}
nodes:
  body: {op: conv, in: image, channels: $width, sizes: [1, 2], keep: {train: 9, predict: 3}}
  head: {op: tower, in: {features: body, extra: body.c4}, depth: $depth}
  loss: {op: l1, in: head}
losses: {loss: 1}
outputs: {detections: head}
input: {short_side: 800, long_side: 1333}
train: {epochs: 12, augment: {flip: 0.5, crop: 0.1}}
"""

BLOCK = """
inputs: [x, side]
params: {width: 4}
nodes:
  conv: {op: conv, in: x, channels: $width}
  sum: {op: add, in: [conv, side]}
  cost: {op: l1, in: {value: sum, truth: truth}}
outputs: {out: sum, raw: conv.pre}
losses: {cost: 0.5}
"""


class Workspace:
    """The user's working directory, beside a shipped folder that holds a blueprint and a part."""

    def __init__(self, root):
        self.home, self.shipped = root / "home", root / "shipped"
        self.home.mkdir()
        self.ship("base", BASE)
        self.ship("parts/block", BLOCK)

    def write(self, name, text, folder=None):
        """The file's line 1 is `format: 1`; `text` starts on line 2."""
        path = (folder or self.home) / f"{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("format: 1\n" + dedent(text).lstrip("\n"), encoding="utf-8")

    def ship(self, name, text):
        self.write(name, text, self.shipped)

    def load(self, text, *overrides):
        self.write("mine", text)
        return load_blueprint("mine.yaml", overrides)

    def clean(self, text, *overrides):
        blueprint = self.load(text, *overrides)
        assert [diagnostic.render() for diagnostic in blueprint.diagnostics] == []
        return blueprint

    def fault(self, text, *overrides):
        """The one diagnostic of a blueprint that still has a graph."""
        (diagnostic,) = self.load(text, *overrides).diagnostics
        return diagnostic

    def refusal(self, text, *overrides):
        with pytest.raises(BlueprintError) as raised:
            self.load(text, *overrides)
        (diagnostic,) = raised.value.diagnostics
        return diagnostic


@pytest.fixture
def work(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    monkeypatch.setattr(files, "SHIPPED_FOLDER", workspace.shipped)
    monkeypatch.chdir(workspace.home)
    return workspace


@pytest.fixture
def edges():
    """A function from a blueprint to `{path: {port: "node.port" | None | [...]}}`."""

    def shown(wire):
        return [shown(ref) for ref in wire] if isinstance(wire, list) else wire and str(wire)

    return lambda blueprint: {
        path: {wiring.port: shown(wiring.wire) for wiring in node.wiring}
        for path, node in blueprint.nodes.items()
    }
