"""`extends`, params and `--set`."""

import pytest

from composer.blueprint import load_blueprint


def test_maps_merge_while_lists_and_wiring_are_replaced(work, edges):
    blueprint = work.clean("""
        extends: base
        params: {width: 16}
        nodes:
          body: {op: conv, sizes: [5], keep: {predict: 1}}
          head: {in: {features: image}}
        input: {short_side: null}
        train: {augment: {crop: null}}
    """)
    settings = {"channels": 16, "sizes": [5], "keep": {"train": 9, "predict": 1}}
    assert blueprint.nodes["body"].settings.plain() == settings
    assert edges(blueprint) == {
        "body": {None: "image"},
        "head": {"features": "image"},
        "loss": {None: "head"},
    }
    assert blueprint.input.plain() == {"long_side": 1333}
    assert blueprint.train.plain() == {"epochs": 12, "augment": {"flip": 0.5}}
    assert blueprint.doc == ""


def test_another_op_replaces_the_node_and_may_leave_a_param_unused(work):
    body = work.clean("extends: base\nnodes: {body: {op: pool}}").nodes["body"]
    assert (body.op, body.wiring, body.settings.plain()) == ("pool", (), {})


def test_null_deletes_a_node_and_its_loss(work):
    blueprint = work.clean("extends: base\nnodes: {loss: null}\nlosses: {loss: null}")
    assert (list(blueprint.nodes), blueprint.losses) == (["body", "head"], {})


def test_null_without_a_parent_is_absent(work):
    blueprint = work.clean(
        "nodes: {a: {op: x, k: null, m: {n: null}}, b: null}\nlosses: {b: null}\ntrain: null"
    )
    assert {path: node.settings.plain() for path, node in blueprint.nodes.items()} == {"a": {"m": {}}}
    assert blueprint.train.plain() == {}


def test_spans_of_a_parent_name_the_line_that_pulled_it_in(work):
    span = work.clean("extends: base").nodes["head"].span
    assert (span.file, span.line, span.via.file, span.via.line) == ("blueprints/base.yaml", 6, "mine.yaml", 2)


def test_a_neighbour_comes_before_a_shipped_name_but_a_file_never_means_itself(work):
    work.write("sub/base", "extends: base\nparams: {width: 1}")
    work.write("sub/child", "extends: base")
    assert load_blueprint("sub/child.yaml").nodes["body"].settings.plain()["channels"] == 1


def test_shipped_files_see_only_shipped_files(work):
    work.ship("small/base", "extends: base")
    work.ship("small/other", "extends: base")
    work.write("base", "nodes: {mine: {op: x}}")
    assert load_blueprint("small/other").nodes["body"].span.via.file == "blueprints/small/other.yaml"
    assert "mine" not in load_blueprint("small/base").nodes


def test_a_param_stands_for_any_whole_value(work, edges):
    blueprint = work.clean("""
        doc: $op
        params: {op: conv, n: 2, from: image, gone: null, both: [$n, $$n], part: parts/block}
        nodes:
          a: {op: $op, in: $from, repeat: $n, k: $gone, pair: $both, text: a$n}
          b: {use: $part, in: {x: a, side: a}, width: $both}
        losses: {a: $n}
    """)
    assert blueprint.doc == "$op"
    assert blueprint.nodes["a/1"].op == "conv"
    assert blueprint.nodes["a/1"].settings.plain() == {"pair": [2, "$n"], "text": "a$n"}
    assert blueprint.nodes["b/conv"].settings.plain() == {"channels": [2, "$n"]}
    assert edges(blueprint)["a/0"] == {None: "image"}
    assert blueprint.losses["a/1"].weight == 2


def test_a_value_from_a_param_points_at_where_it_was_written(work):
    channels = work.clean("extends: base\nparams: {width: wide}").nodes["body"].settings.entries["channels"]
    assert (channels.span.file, channels.span.line, channels.span.column) == ("mine.yaml", 3, 17)
    assert channels.key_span.file == "blueprints/base.yaml"


def test_overrides(work):
    blueprint = work.clean(
        "extends: base",
        "width=1",
        "width=1e2",
        "head.depth=7",  # the last use of `$depth`
        "body.keep.train=5",
        "nodes.body.sizes=[3, 4]",
        "train.epochs=3",
        "input.short_side=null",
        "losses.loss=2",
        "classes=[no, b=c]",
        "nodes.extra={op: x, in: body}",
    )
    settings = {"channels": 100.0, "sizes": [3, 4], "keep": {"train": 5, "predict": 3}}
    assert blueprint.nodes["body"].settings.plain() == settings
    assert blueprint.nodes["head"].settings.plain() == {"depth": 7}
    assert (blueprint.train.plain()["epochs"], blueprint.input.plain()) == (3, {"long_side": 1333})
    assert (blueprint.losses["loss"].weight, blueprint.classes) == (2, ("no", "b=c"))
    assert blueprint.nodes["extra"].op == "x"
    span = blueprint.nodes["head"].settings.entries["depth"].span
    assert (span.file, span.line, span.column, span.source_line) == ("--set", 1, 12, "head.depth=7")
    assert blueprint.nodes["head"].span.file == "blueprints/base.yaml"


def test_an_override_may_replace_the_last_use_of_the_files_own_param(work):
    assert load_blueprint("base", ["head.depth=7"]).diagnostics == ()
    (fault,) = load_blueprint("base", ["head.depth=7", "depth=3"]).diagnostics
    assert (fault.span.source_line, fault.message) == ("depth=3", "the param `depth` is never used")


def test_names_that_a_param_a_node_and_a_section_have_in_common(work):
    text = "params: {body: 1}\nnodes: {body: {op: x, k: $body}, train: {op: x}}"
    blueprint = work.clean(text, "body=2", "body.j=3", "train.epochs=4", "nodes.train.k=5")
    assert blueprint.nodes["body"].settings.plain() == {"k": 2, "j": 3}
    assert (blueprint.train.plain(), blueprint.nodes["train"].settings.plain()) == ({"epochs": 4}, {"k": 5})


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("widht=1", "did you mean `width`?"),
        ("params.widht=1", "did you mean `width`?"),
        ("haed.depth=1", "did you mean `head`?"),
        ("nodes.haed.depth=1", "did you mean `head`?"),
        ("trian.epochs=1", "did you mean `train`?"),
        ("epochs=1", "did you mean `train.epochs`?"),
        ("losses.los=1", "did you mean `loss`?"),
        ("losses.los=null", "did you mean `loss`?"),
        ("head/inner.k=1", "no node `head/inner`"),
        ("head=1", "is a node"),
        ("head.in.features=image", "replaced whole"),
        ("width.a=1", "not a map"),
        ("train=3", "must be a map"),
        ("width", "target=value"),
        ("head..depth=1", "target=value"),
        ("width=", "width=null"),
        ("width=[1", "not valid YAML"),
    ],
)
def test_a_faulty_override_is_reported_at_the_option(work, option, words):
    fault = work.fault("extends: base", option)
    assert (fault.span.file, fault.span.line, fault.span.source_line) == ("--set", 1, option)
    assert words in fault.render()
