"""Seeded random edits of a resolved blueprint."""

from ops import OPS

ODD_VALUES = [
    0,
    -1,
    1,
    2,
    3,
    0.5,
    1e-30,
    1e30,
    1e300,
    10**30,
    True,
    "x",
    "",
    [],
    [[]],
    [0.5],
    [8, [9]],
    {"a": 1},
]
NUMBERS = [0, 0.001, 0.1, 0.5, 0.999, 1, 2, 3, 5, 8, 16, 31]
LISTS = [[], [1], [24], [0.5, 2], [16, 32], [8, [16, 48]], [8, 16, 32]]
LISTS += [[[[1, 2]]], [[[1, 1]], [[100_000, 100_000], [3, 2]]]]
INSERTED = ["conv", "conv", "upsample", "tower", "fpn_level", "nms", "add", "by_mode"]
INSERTED += ["max_pool", "deconv", "l2_norm", "linear", "balanced_sampler"]
INSERTED += ["space_to_depth", "concat", "global_pool", "dropout", "locally_connected", "tree_descent"]


def mutate(document, random):
    """Edits `document` in place, once to three times."""
    edits = [_set] * 5 + [_rewire, _rewire, _insert, _insert, _swap_op, _share, _bypass, _resize, _expose]
    edits += [_restage] * 2 + [_rescale]
    for _ in range(random.choice([1, 1, 2, 3])):
        nodes = document["nodes"]
        for node in nodes.values():
            node.setdefault("in", {})
        random.choice(edits)(document, nodes[random.choice(list(nodes))], random)


def _value(schema, random):
    """Mostly of the right type, so that many mutants get as far as running."""
    if random.random() < 0.15:
        return random.choice(ODD_VALUES)
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return random.choice(schema["enum"])
    if schema["type"] == "number":  # its bounds are the likeliest to overflow
        return random.choice([*NUMBERS, schema.get("minimum", 1e-30), schema.get("maximum", 1e30)])
    choices = {
        "boolean": [True, False],
        "array": LISTS,
        "integer": [1, 2, 3, 4, 5, 8, 16],
        "string": ["c1", "c3", "c5", "test_efficientnet", "test_convnext", "test_vit", "test_nfnet"],
    }
    return random.choice(choices[schema["type"]])


def _set(document, node, random):
    schemas = OPS[node["op"]].Settings.model_json_schema()["properties"] if "op" in node else {}
    if schemas:
        name = random.choice(list(schemas))
        train, predict = _value(schemas[name], random), _value(schemas[name], random)
        node[name] = {"train": train, "predict": predict} if random.random() < 0.15 else train


def _any_edge(document, random):
    port = random.choice([""] * 12 + [".merged", ".c2", ".out", ".match", ".objectness"])
    return random.choice([*document["nodes"], "image", "truth", "regions", "progress"]) + port


def _replace_input(node, random, replacement):
    if not node["in"]:  # it reads only the image, unasked
        return
    port = random.choice(list(node["in"]))
    holder, key = node["in"], port
    if isinstance(node["in"][port], list):
        holder, key = node["in"][port], random.randrange(len(node["in"][port]))
    holder[key] = replacement(holder[key])


def _rewire(document, node, random):
    _replace_input(node, random, lambda old: _any_edge(document, random))


def _insert(document, node, random):
    def through_a_new_node(old):
        op = random.choice(INSERTED)
        ports = {"train": old, "predict": random.choice([old, _any_edge(document, random)])}
        new = {"op": op, "in": ports if op == "by_mode" else {next(iter(OPS[op].ports)): old}}
        _set(document, new, random)
        name = f"new{random.randrange(10**6)}"
        document["nodes"][name] = new
        return name

    _replace_input(node, random, through_a_new_node)


def _swap_op(document, node, random):
    alike = [name for name, op in OPS.items() if node["in"].keys() <= op.ports.keys()]
    _become(node, op=random.choice(alike or list(OPS)))


def _share(document, node, random):
    alike = [path for path, other in document["nodes"].items() if other["in"].keys() == node["in"].keys()]
    _become(node, share=random.choice(alike))


def _become(node, **head):
    wiring = node["in"]
    node.clear()
    node.update(head, **{"in": wiring})


def _bypass(document, node, random):
    def its_input(old):
        wire = next(iter(document["nodes"].get(old, {"in": {}})["in"].values()), old)
        return wire[0] if isinstance(wire, list) else wire

    _replace_input(node, random, its_input)


def _resize(document, node, random):
    document["input"].update(
        long_side=random.choice([64, 65, 77, 100]),
        multiple=random.choice([8, 9, 16, 24, 32, 50, 64]),
        antialias=random.random() < 0.5,
        fit=random.choice(["pad", "stretch", "letterbox"]),
        amodal=random.random() < 0.5,
    )


def _rescale(document, node, random):
    least = random.choice([0.1, 0.7, 1])
    document["train"]["multi_scale"] = {"least": least, "most": random.choice([least, 1, 1.5])}


def _expose(document, node, random):
    document["outputs"][random.choice(["detections", "proposals", "masks", "classes", "extra"])] = _any_edge(
        document, random
    )


def _restage(document, node, random):
    stages, losses = document["train"]["stages"], list(document["losses"])
    if not stages:
        stages["first"] = {"losses": losses}
    stage = {"losses": random.sample(losses, random.choice([1, len(losses)]))}
    if random.random() < 0.2:
        stage["solver"] = random.choice(["svm", "ridge", "statistics"])
    else:
        stage[random.choice(["freeze", "reset", "snapshot", "snapshot"])] = random.sample(
            list(document["nodes"]), 2
        )
    stages[f"stage{len(stages)}"] = stage
