"""Parts, `repeat` and `share`."""

from composer.blueprint import load_blueprint

BLOCK = "use: parts/block, in: {x: image, side: image}"


def weights(blueprint):
    return {path: term.weight for path, term in blueprint.losses.items()}


def owners(blueprint):
    return {path: node.shares for path, node in blueprint.nodes.items() if node.shares}


def test_a_part_is_inlined_under_its_path(work, edges):
    blueprint = work.clean("""
        nodes:
          a: {op: x, in: image}
          p: {use: parts/block, in: {x: a.c3, side: [a, image]}, width: 9}
          z: {op: x, in: [p, p.raw, p/conv, p/conv.other]}
        outputs: {found: p}
    """)
    assert list(edges(blueprint).items()) == [
        ("a", {None: "image"}),
        ("p/conv", {None: "a.c3"}),
        ("p/sum", {None: ["p/conv", "a", "image"]}),
        ("p/cost", {"value": "p/sum", "truth": "truth"}),
        ("z", {None: ["p/sum", "p/conv.pre", "p/conv", "p/conv.other"]}),
    ]
    assert blueprint.nodes["p/conv"].settings.plain() == {"channels": 9}
    assert blueprint.nodes["p/conv"].span.via.line == 4
    assert blueprint.nodes["p/conv"].wiring[0].wire.span.file == "mine.yaml"
    assert (str(blueprint.outputs["found"]), weights(blueprint)) == ("p/sum", {"p/cost": 0.5})


def test_a_part_reads_ports_of_its_input(work, edges):
    work.write("neck", "inputs: [body, truth]\nnodes: {n: {op: x, in: [body.raw, truth]}}\noutputs: {o: n}")
    blueprint = work.clean(f"nodes: {{p: {{{BLOCK}}}, q: {{use: neck, in: p}}}}")
    assert edges(blueprint)["q/n"] == {None: ["p/conv.pre", "truth"]}


def test_parts_nest_extend_and_resolve_beside_the_file_that_names_them(work):
    work.write("lib/wide", "extends: parts/block\nparams: {width: 64}")
    work.write("narrow", "extends: parts/block\nparams: {width: 1}")
    work.write(
        "lib/outer",
        "inputs: [x]\nparams: {inner: wide}\nnodes: {b: {use: $inner, in: {x: x, side: x}}}\noutputs: {o: b}",
    )
    blueprint = work.clean(
        "nodes: {p: {use: lib/outer, in: image}, q: {use: lib/outer, in: p, inner: narrow}}"
    )
    assert [blueprint.nodes[f"{name}/b/conv"].settings.plain()["channels"] for name in "pq"] == [64, 1]
    assert weights(blueprint) == {"p/b/cost": 0.5, "q/b/cost": 0.5}


def test_the_losses_of_a_part_can_be_reweighted_and_deleted(work):
    text = f"nodes: {{p: {{{BLOCK}}}, q: {{{BLOCK}}}}}\nlosses: {{p/cost: 2, q/cost: null}}"
    assert weights(work.clean(text)) == {"p/cost": 2}
    assert weights(work.clean(text, "losses.p/cost=null", "losses.q/cost=3")) == {"q/cost": 3}


def test_a_node_inside_a_part_can_be_changed_from_outside(work):
    text = f"params: {{k: 5}}\nnodes: {{p: {{{BLOCK}, repeat: 2}}, p/1/conv: {{k: $k}}}}"
    blueprint = work.clean(text, "p/1/conv.channels=null", "p/0.width=7", "p/0/sum={op: mul, in: conv}")
    assert blueprint.nodes["p/0/conv"].settings.plain() == {"channels": 7}
    assert blueprint.nodes["p/1/conv"].settings.plain() == {"k": 5}
    assert [blueprint.nodes[f"p/{index}/sum"].op for index in (0, 1)] == ["mul", "add"]

    blueprint = work.clean(f"nodes: {{p: {{{BLOCK}}}, p/cost: null}}\nlosses: {{p/cost: null}}")
    assert (list(blueprint.nodes), blueprint.losses) == (["p/conv", "p/sum"], {})


def test_repeat_chains_the_first_wired_input(work, edges):
    blueprint = work.clean("""
        nodes:
          a: {op: x, in: {main: image, other: truth}, repeat: 3, k: 1}
          p: {use: parts/block, in: {x: a.port, side: a/0}, repeat: 2}
        outputs: {last: p, raw: p.raw, first: p/0}
    """)
    wires = edges(blueprint)
    assert [wires[f"a/{i}"] for i in range(3)] == [
        {"main": m, "other": "truth"} for m in ("image", "a/0", "a/1")
    ]
    assert blueprint.nodes["a/2"].settings.plain() == {"k": 1}
    assert (wires["p/0/conv"], wires["p/1/conv"]) == ({None: "a/2.port"}, {None: "p/0/sum"})
    assert wires["p/1/sum"] == {None: ["p/1/conv", "a/0"]}
    assert [str(ref) for ref in blueprint.outputs.values()] == ["p/1/sum", "p/1/conv.pre", "p/0/sum"]


def test_a_share_names_the_ultimate_owner_wherever_it_is_written(work, edges):
    blueprint = work.clean("nodes: {c: {share: b, in: b}, b: {share: a, in: a}, a: {op: x, in: image, k: 1}}")
    assert list(owners(blueprint).items()) == [("c", "a"), ("b", "a")]
    assert (blueprint.nodes["c"].op, blueprint.nodes["c"].settings.plain()) == ("x", {"k": 1})
    assert edges(blueprint)["c"] == {None: "b"}


def test_sharing_a_repeated_part(work, edges):
    blueprint = work.clean(f"""
        nodes:
          one: {{share: q/1/conv, in: q}}
          q: {{share: p, in: {{x: p, side: truth}}}}
          p: {{{BLOCK}, repeat: 2}}
    """)
    inner = [f"{index}/{name}" for index in (0, 1) for name in ("conv", "sum", "cost")]
    assert owners(blueprint) == {"one": "p/1/conv", **{f"q/{path}": f"p/{path}" for path in inner}}
    wires = edges(blueprint)
    assert [wires[path][None] for path in ("q/0/conv", "q/1/conv", "one")] == [
        "p/1/sum",
        "q/0/sum",
        "q/1/sum",
    ]
    assert wires["q/1/sum"] == {None: ["q/1/conv", "truth"]}


def test_sharing_a_part_that_holds_shares_and_repeats(work, edges):
    work.write(
        "twin", "inputs: [x]\nnodes: {b: {share: a, in: a}, a: {op: x, in: x, repeat: 2}}\noutputs: {o: b}"
    )
    blueprint = work.clean("nodes: {q: {share: p, in: p}, p: {use: twin, in: image}}")
    assert owners(blueprint) == {f"{copy}/{i}": f"p/a/{i}" for copy in ("q/b", "q/a", "p/b") for i in (0, 1)}
    reads = [edges(blueprint)[path][None] for path in ("q/a/0", "q/a/1", "q/b/0", "q/b/1")]
    assert reads == ["p/b/1", "q/a/0", "q/a/1", "q/b/0"]


def test_flat_paths_load_and_take_overrides(work, edges):
    text = "nodes: {s/0/conv: {op: x, in: image}, t/conv: {share: s/0/conv, in: s/0/conv.pre}}"
    blueprint = work.clean(text, "s/0/conv.k=2")
    assert edges(blueprint)["t/conv"] == {None: "s/0/conv.pre"}
    assert blueprint.nodes["t/conv"].settings.plain() == {"k": 2}


def test_a_fault_in_a_part_is_reported_once_with_the_line_that_used_it(work):
    work.write("bad", "inputs: [x]\nnodes:\n  conv: {op: x, in: x}\n  b: {op: x, in: cnov}\noutputs: {o: b}")
    work.write(
        "mine",
        "nodes:\n  p: {use: bad, in: image, repeat: 8}\n  q: {use: bad, in: p}\n  r: {share: p, in: q}",
    )
    (fault,) = load_blueprint("mine.yaml").diagnostics
    assert fault.render() == (
        "bad.yaml:5:18: error: there is no node `cnov`\n"
        "    5 |   b: {op: x, in: cnov}\n"
        "      |                  ^^^^\n"
        "   note: pulled in at mine.yaml:3: p: {use: bad, in: image, repeat: 8}\n"
        "   fix: did you mean `conv`?"
    )
