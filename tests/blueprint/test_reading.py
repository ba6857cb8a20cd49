import math
from pathlib import Path

import pytest

from composer.blueprint import BlueprintError, load_blueprint, parse_blueprint, shipped_names
from composer.errors import UserError

PLAIN = "format: 1\nnodes:\n  a: {op: conv, in: image, k: 3}  # 卷积\noutputs: {x: a}\n"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1e-4", 1e-4),
        ("1E3", 1000.0),
        (".5", 0.5),
        ("-.inf", -math.inf),
        ("010", 10),
        ("0o10", 8),
        ("0x1f", 31),
        ("True", True),
        ("no", "no"),
        ("1_000", "1_000"),
        ("1:30", "1:30"),
        ("2024-01-02", "2024-01-02"),
        ("'12'", "12"),
        ("''", ""),
        ("9" * 5000, math.inf),
    ],
    ids=lambda case: str(case)[:12],
)
def test_scalars_follow_yaml_1_2(work, written, value):
    read = work.clean(f"nodes: {{a: {{op: x, k: {written}}}}}").nodes["a"].settings.plain()["k"]
    assert (read, type(read)) == (value, type(value))


def test_names_are_the_text_as_written(work, edges):
    blueprint = work.clean("""
        classes: [no, on, 010, true, null, 1e3, $x, 猫]
        nodes:
          010: {op: x, in: image}
          true: {op: x, in: 010}
          no: {op: x, in: [true, 010.5]}
        losses: {true: 1}
    """)
    assert blueprint.classes == ("no", "on", "010", "true", "null", "1e3", "$x", "猫")
    assert edges(blueprint) == {
        "010": {None: "image"},
        "true": {None: "010"},
        "no": {None: ["true", "010.5"]},
    }
    assert list(blueprint.losses) == ["true"]


@pytest.mark.parametrize("text", [PLAIN.replace("\n", "\r\n"), "\ufeff" + PLAIN, f"---\n{PLAIN}...\n"])
def test_line_ends_and_marks_change_nothing(work, text):
    Path("a.yaml").write_bytes(text.encode())
    for blueprint in (load_blueprint("a.yaml"), parse_blueprint(text, "a")):
        span = blueprint.nodes["a"].settings.entries["k"].span
        assert not blueprint.diagnostics
        assert (span.column, span.length, span.source_line) == (31, 1, PLAIN.splitlines()[2])


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        (b"", 1, "empty"),
        (b"- a\n", 1, "must be a map"),
        (b"nodes: {}\n", 1, "format: 1"),
        (b"format: 2\n", 1, "upgrade"),
        (b"format: true\n", 1, "format: 1"),
        (b"format: 1\n", 1, "no `nodes`"),
        (b"format: 1\nnodes:\n\ta: {op: x}\n", 3, "tab"),
        (b"format: 1\nnodes:\n  a: {op: x\n\n", 3, "close every"),
        (b"format: 1\nnodes: !!python/object:os.system {}\n", 2, "tags"),
        (b"format: 1\nnodes: &a {b: *a}\n", 2, "&a"),
        (b"```yaml\nformat: 1\n```\n", 1, "Markdown fence"),
        ("format: 1\ndoc:\u00a0a\nnodes: {}\n".encode(), 2, "no-break space"),
        ("format\uff1a1\nnodes: {}\n".encode(), 1, "full-width colon"),
        (b"format: 1\n[a]: 1\n", 2, "plain name"),
        (b"format: 1\n---\nformat: 1\n", 2, "one YAML document"),
        (b"format: 1\ndoc: caf\xe9\n", 2, "UTF-8"),
        (b"format: 1\ndoc: a\x00\n", 2, "U+0000"),
        (b"format: 1\nextends: bse\n", 2, "did you mean `base`?"),
        (b"format: 1\nextends: [a, b]\n", 2, "one parent"),
    ],
)
def test_faults_that_leave_no_graph(work, data, line, words):
    Path("a.yaml").write_bytes(data)
    with pytest.raises(BlueprintError) as raised:
        load_blueprint("a.yaml")
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.span.file, diagnostic.span.line) == ("a.yaml", line)
    assert words in diagnostic.render()


def test_a_key_twice_names_both_lines(work):
    assert work.fault("nodes:\n  a: {op: x}\n  a: {op: y}\n").render() == (
        "mine.yaml:4:3: error: `a` is written twice\n"
        "    4 |   a: {op: y}\n"
        "      |   ^\n"
        "   note: it is first written on line 3\n"
        "   fix: remove or rename one of them"
    )


def test_finding_by_path_and_by_shipped_name(work):
    work.ship("small/base", "extends: base")
    assert shipped_names() == ["base", "small/base"]
    for source in ("small/base", "small/base.yaml", work.shipped / "small/base.yaml"):
        blueprint = load_blueprint(source)
        assert (blueprint.name, blueprint.span.file) == ("small/base", "blueprints/small/base.yaml")
    work.write("sub/own", "extends: base")
    blueprint = load_blueprint(Path("sub/own.yaml"))
    assert (blueprint.name, blueprint.span.file) == ("own", "sub/own.yaml")


@pytest.mark.parametrize(
    ("source", "near"), [("bsae", "base"), ("sub/onw.yaml", "sub/own.yaml"), ("sub", "base")]
)
def test_a_missing_blueprint_gets_a_near_name(work, source, near):
    work.write("sub/own", "extends: base")
    with pytest.raises(UserError, match=f"`{near}`"):
        load_blueprint(source)


def test_a_part_is_not_a_blueprint(work):
    with pytest.raises(BlueprintError, match="is a part"):
        load_blueprint("parts/block")


def test_a_parsed_text_reaches_no_file(work):
    with pytest.raises(BlueprintError, match="stand alone"):
        parse_blueprint("format: 1\nextends: base\n", "model")
    blueprint = parse_blueprint("format: 1\nnodes: {a: {use: parts/block}}\n", "model")
    assert blueprint.nodes["a"].op is None
    assert "stand alone" in blueprint.diagnostics[0].message


def test_every_shipped_blueprint_loads():
    for name in shipped_names():
        assert load_blueprint(name).diagnostics == (), name
