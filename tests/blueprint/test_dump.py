import math
import random

from composer.blueprint import dump_blueprint, parse_blueprint
from composer.blueprint.limits import MAX_NODES

AWKWARD = [
    *("1e3", "no", "010", "null", "~", "true", "0o7", ".5", ".inf", "1_0", "2024-01-02", "=", "<<", "---"),
    *("$x", "$$x", "$", "a: b", "a:b", "a #b", "- a", "[a]", "a,b", "?", "*a", "!a", "it's", '"', "\\"),
    *(" a ", "a\nb", "a\tb", "a\r", "\x85", "\u2028", "\ufeff", "\x00", "猫", "é", "😀", "long  words " * 30),
]


def read_back(document):
    blueprint = parse_blueprint(dump_blueprint({"format": 1, **document}), "model")
    assert blueprint.diagnostics == ()
    return blueprint


def random_value(generator, depth):
    def text():
        return "".join(generator.choices(AWKWARD, k=generator.randint(0, 3)))

    kind = generator.randrange(7 if depth else 5)
    if kind == 5:
        return [random_value(generator, depth - 1) for _ in range(generator.randrange(4))]
    if kind == 6:
        return {text(): random_value(generator, depth - 1) for _ in range(generator.randrange(4))}
    number = generator.choice([1, generator.uniform(-1, 1)]) * 10.0 ** generator.randint(-30, 30)
    return [text(), text(), number, generator.randint(-(10**12), 10**12), generator.random() < 0.5][kind]


def test_random_data_comes_back_exactly():
    generator = random.Random(0)
    for _ in range(200):
        settings = {f"k{index}": random_value(generator, 3) for index in range(3)}
        blueprint = read_back({"nodes": {"a/0": {"op": "x", **settings}}, "train": settings})
        # `repr` tells 1 from 1.0 and True, and holds the order of keys.
        assert repr(blueprint.nodes["a/0"].settings.plain()) == repr(settings)
        assert repr(blueprint.train.plain()) == repr(settings)


def test_names_and_doc_come_back_exactly():
    blueprint = read_back({"doc": "$5\nno", "classes": AWKWARD, "nodes": {"null": {"op": "x", "in": "null"}}})
    assert (blueprint.doc, blueprint.classes) == ("$5\nno", tuple(AWKWARD))
    assert blueprint.nodes["null"].wiring[0].wire.node == "null"


def test_tuples_infinities_and_none():
    train = {"pair": (1e-05, None), "most": math.inf, "absent": None}
    blueprint = read_back({"nodes": {"a": {"op": "x"}}, "train": train})
    assert blueprint.train.plain() == {"pair": [1e-05, None], "most": math.inf}


def test_the_text_has_one_node_to_a_line():
    document = {"format": 1, "classes": ["猫", "no"], "nodes": {"a/b": {"op": "x", "in": {"p": "image"}}}}
    assert (
        dump_blueprint(document) == "format: 1\nclasses: [猫, 'no']\nnodes:\n  a/b: {op: x, in: {p: image}}\n"
    )


def test_the_largest_resolved_blueprint_fits_the_limits():
    node = {"op": "conv", "in": {"features": "image"}, **{f"setting_{index}": index for index in range(12)}}
    nodes = {f"stage/{index}/conv": node for index in range(MAX_NODES)}
    blueprint = read_back({"classes": [f"类别 number {index}" for index in range(10_000)], "nodes": nodes})
    assert (len(blueprint.classes), len(blueprint.nodes)) == (10_000, MAX_NODES)
