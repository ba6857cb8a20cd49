"""One mistake gives one diagnostic, at the text that is wrong, and leaves the rest of the graph whole."""

import random
import re

import pytest

from composer.blueprint import BlueprintError
from composer.blueprint.graph import SOURCES

BLOCK = "use: parts/block, in: {x: image, side: image}"
VARIANT = "extends: base\n"


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("node: {a: {op: x}}\nlosses: {a: 1}", "node", "did you mean `nodes`?"),
        (VARIANT + "inputs: {long_side: 3}", "inputs", "did you mean `input`?"),
        (VARIANT + "nodes: [a]", "[a]", "must be a map"),
        (VARIANT + "train:", "train", "has no value"),
        (VARIANT + "doc: [a]", "[a]", "must be text"),
        (VARIANT + "params: {widht: 1}", "widht", "did you mean `width`?"),
        (VARIANT + "nodes: {haed: {depth: 1}}", "haed", "change `head`?"),
        (VARIANT + "nodes: {haed: null}", "haed", "did you mean `head`?"),
        (VARIANT + "losses: {rpn/loss: null}", "rpn/loss", "to delete"),
        (VARIANT + "losses: {loss: -1}", "-1", "finite number"),
        (VARIANT + "losses: {loss: .nan}", ".nan", "finite number"),
        (VARIANT + "losses: {loss: true}", "true", "finite number"),
        (VARIANT + "outputs: {detections: [head]}", "[head]", "not a list"),
        (VARIANT + "classes: [a, b, a]", "a", "listed twice"),
        (VARIANT + "classes: {a: [b]}", "{a: [b]}", "hierarchies"),
        (VARIANT + "classes: 3", "3", "list of names"),
        (VARIANT + "classes: []", "[]", "empty"),
        ("params: {width: 1}\nnodes: {a: {op: x, k: $widht}}", "$widht", "did you mean `width`?"),
        ("params: {width: 1}\nnodes: {a: {op: x, k: $width * 2}}", "$width * 2", "no expressions"),
        ("params: {width: 1}\nnodes: {a: {op: x, k:$width}}", "k:$width", "`k: $width`"),
        ("params: {a: $b, b: $a}\nnodes: {n: {op: x, k: $a, j: $b}}", "a", "defined by itself"),
        ("nodes: {a: {op: x, keep: }}", "keep", "`keep: null`"),
        ("nodes: {a: {op: x, in:image}}", "in:image", "`in: image`"),
        ("nodes: {a: {op:x}}", "op:x", "`op: x`"),
        ("nodes: {a: {op: x, k: 0,5}}", "5", "with a point"),
        ("nodes: {a: &a {op: x}, b: {<<: *a}}", "<<", "merge key"),
        ("nodes: {a: conv, b: {op: x, in: a}}", "conv", "`{op: conv, in: ...}`"),
        ("nodes: {a: {op: x, use: y}}", "use", "one of"),
        ("nodes: {a: {op: [x]}}", "[x]", "one name"),
        ("nodes: {image: {op: x}, b: {op: x, in: image}}", "image", "reserved"),
        ("nodes: {a.b: {op: x}, c: {op: x, in: a.b}}", "a.b", "holds a `.`"),
        ("nodes: {a b: {op: x}, c: {op: x, in: a b}}", "a b", "white space"),
        ("nodes:\n  b\uff1a{op: x}", "b\uff1a{op", "full-width colon"),
        ("nodes: {a: {op: x, in: imgae}}", "imgae", "did you mean `image`?"),
        ("nodes: {a: {op: x, in: progres}}", "progres", "did you mean `progress`?"),
        ("nodes: {a: {op: x, in: a.b.c}}", "a.b.c", "not a reference"),
        ("nodes: {a: {op: x, in: {p: {train: a}}}}", "{train: a}", "by_mode"),
        ("nodes: {a: {op: x, in: image, repeat: 0}}\noutputs: {o: a/1}", "0", "1 or more"),
        ("nodes: {a: {op: x, repeat: 2}}", "repeat", "needs an `in`"),
        ("nodes: {p: {use: parts/blok}}\noutputs: {a: p.x, b: p/y}", "parts/blok", "`parts/block`?"),
        ("nodes: {p: {use: base}}", "base", "extends: base"),
        (f"nodes: {{p: {{{BLOCK}, widht: 1}}}}", "widht", "did you mean `width`?"),
        ("nodes: {p: {use: parts/block, in: image}}", "p", "input `side`"),
        ("nodes: {p: {use: parts/block, in:image}}", "in:image", "`in: image`"),
        ("nodes: {p: {use: parts/block, in: {x: image, sied: image}}}", "sied", "did you mean `side`?"),
        (f"nodes: {{p: {{{BLOCK}}}}}\noutputs: {{o: p.rwa}}", "p.rwa", "did you mean `raw`?"),
        (f"nodes: {{p: {{{BLOCK}}}}}\noutputs: {{o: p.conv}}", "p.conv", "did you mean `p/conv`?"),
        (f"nodes: {{p: {{{BLOCK}}}}}\nlosses: {{p/cots: null}}", "p/cots", "did you mean `p/cost`?"),
        (f"nodes: {{p: {{{BLOCK}}}}}\nlosses: {{p: 1, p/sum: 2}}", "p/sum", "listed already"),
        (f"nodes: {{p: {{{BLOCK}}}, p/cnov: {{k: 1}}}}", "p/cnov", "did you mean `p/conv`?"),
        (f"nodes: {{p: {{{BLOCK}}}, p/conv: {{op: x}}}}", "p/conv", "also the path"),
        (f"nodes: {{p/conv: {{op: x}}, p: {{{BLOCK}}}}}", "p/conv", "also the path"),
        ("nodes: {a: {op: x, in: image, repeat: 2}, b: {share: a}, b/0: {k: 1}}", "b/0", "is shared"),
        ("nodes: {head: {op: x}, b: {share: haed}, c: {share: b}}", "haed", "did you mean `head`?"),
        ("nodes: {a: {op: x}, b: {share: a, k: 1}}", "k", "only `in`"),
        ("nodes: {a: {share: b}, b: {share: a}, c: {share: a}}", "b", "a -> b -> a"),
        ("nodes: {a: {share: a/x}}", "a/x", "circle"),
    ],
)
def test_one_mistake_one_diagnostic(work, text, marked, words):
    fault = work.fault(text)
    span = fault.span
    assert span.source_line[span.column - 1 :][: span.length] == marked
    assert words in fault.render()


def test_faults_are_gathered_and_the_graph_is_kept(work, edges):
    blueprint = work.load("""
        nodes:
          a: {op: x, in: image, k: $nope}
          b: {op: y, in: [a, gone]}
        losses: {b: 1, lost: 1}
        outputs: {kept: b, left: out}
        train: {epochs: , batch: 2}
    """)
    assert sorted(fault.span.line for fault in blueprint.diagnostics) == [3, 4, 5, 6, 7]
    assert [node.op for node in blueprint.nodes.values()] == [None, "y"]
    assert edges(blueprint) == {"a": {None: "image"}, "b": {None: ["a", None]}}
    assert (list(blueprint.losses), list(blueprint.outputs)) == (["b"], ["kept"])
    assert blueprint.train.plain() == {"batch": 2}


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("nodes: {a: {op: x", "not valid YAML"),
        ("inputs: [x]\nnodes: {a: {op: x, in: x}}", "no `outputs`"),
        ("inputs: x\nnodes: {a: {op: x}}\noutputs: {o: a}", "list of names"),
        ("inputs: [x]\nnodes: {x: {op: x}}\noutputs: {o: x}", "also an input"),
        ("inputs: [x]\nnodes: {a: {op: x, in: body}}\noutputs: {o: a}", "outside this part"),
        ("inputs: [x]\nnodes: {a: {op: x}}\noutputs: {o: a, unread: b}", "no node `b`"),
        ("inputs: [x]\nnodes: {a: {op: x}}\noutputs: {o: a}\ntrain: {}", "cannot have `train`"),
        ("extends: parts/block\ninputs: [x, side, truth]\nparams: {widht: 1}", "never used"),
    ],
)
def test_a_faulty_part_leaves_the_blueprint_standing(work, part, words):
    work.write("part", part)
    wiring = "{x: body, side: body}" if "side" in part else "body"
    fault = work.fault(f"nodes: {{body: {{op: x}}, p: {{use: part, in: {wiring}}}}}\noutputs: {{o: p}}")
    assert (fault.span.file, fault.span.via.file) == ("part.yaml", "mine.yaml")
    assert words in fault.render()


def test_a_loop_of_wires_with_no_node_on_it(work):
    work.write("through", "inputs: [x]\nnodes: {a: {op: x}}\noutputs: {o: x}")
    assert (
        "back to itself" in work.fault("nodes: {p: {use: through, in: q}, q: {use: through, in: p}}").message
    )


SAMPLE = """extends: base
params: {n: 2, part: parts/block}
classes: [a, b]
nodes:
  p: {use: $part, in: {x: body, side: [head, body.c3]}, repeat: $n, width: $width}
  q: {share: p, in: {x: p.raw, side: p/0/conv}}
  r: {share: q/1/conv, in: q}
  p/0/conv: {k: 1}
  head: {op: other, in: body}
losses: {p/0/cost: null, r: 2}
outputs: {detections: r, more: q.out}
"""
WORDS = [
    *re.findall(r"[\w$/.]+", SAMPLE),
    "null",
    "",
    "[]",
    "{}",
    "[p, q]",
    "{op: x}",
    "0",
    "$$",
    "inputs",
    "-",
]


def test_any_edit_gives_a_closed_graph_or_a_blueprint_error(work):
    generator = random.Random(0)
    for _ in range(400):
        pieces = re.split(r"([\w$/.]+|\{[^{}]*\})" if generator.random() < 0.5 else r"([\w$/.]+)", SAMPLE)
        for _ in range(generator.randint(1, 3)):
            pieces[generator.randrange(1, len(pieces), 2)] = generator.choice(WORDS)
        options = ["{}.{}={}".format(*generator.choices(WORDS, k=3))] * generator.randint(0, 1)
        try:
            blueprint = work.load("".join(pieces), *options)
        except BlueprintError as error:
            assert error.diagnostics
            continue
        refs = [*blueprint.outputs.values(), *(term.ref for term in blueprint.losses.values())]
        for node in blueprint.nodes.values():
            assert node.op is not None or blueprint.diagnostics
            assert node.shares is None or blueprint.nodes[node.shares].shares is None
            for wiring in node.wiring:
                refs += wiring.wire if isinstance(wiring.wire, list) else [wiring.wire]
        assert None not in refs or blueprint.diagnostics
        assert all(ref.node in blueprint.nodes or ref.node in SOURCES for ref in refs if ref)
