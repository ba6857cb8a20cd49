"""Each blueprint in `golden/bad` lies beside its exact message. `UPDATE_GOLDEN=1` rewrites the messages."""

import os
from pathlib import Path

import pytest

import composer
from composer.blueprint import BlueprintError

GOLDEN = Path(__file__).parent / "golden"
BAD = sorted((GOLDEN / "bad").glob("*.yaml"))


@pytest.mark.parametrize("path", BAD, ids=lambda path: path.stem)
def test_message(path, monkeypatch):
    monkeypatch.chdir(GOLDEN)
    with pytest.raises(BlueprintError) as raised:
        composer.check(f"bad/{path.name}")
    expected = path.with_suffix(".txt")
    if os.environ.get("UPDATE_GOLDEN"):
        expected.write_text(f"{raised.value}\n", encoding="utf-8")
    assert f"{raised.value}\n" == expected.read_text(encoding="utf-8")


@pytest.mark.parametrize("base", ["base", "two_stage", "staged", "fixed", "cells", "whole", "classifier"])
def test_the_base_itself_is_sound(base):
    expected = {"two_stage": ["detections", "masks"], "classifier": ["classes"]}.get(base, ["detections"])
    assert list(composer.check(GOLDEN / f"{base}.yaml").graphs["predict"].results) == expected


def test_every_message_has_its_blueprint():
    assert {path.stem for path in (GOLDEN / "bad").glob("*.txt")} == {path.stem for path in BAD}
