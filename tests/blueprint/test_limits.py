import pytest

from composer.blueprint import BlueprintError, limits

NODE = "nodes: {a: {op: x, k: $p0}}\n"


def test_file_size(work):
    assert "bytes" in work.refusal("#" * limits.MAX_BYTES).message


def test_nesting(work):
    assert "nest deeper" in work.refusal("train: " + "[" * 100_000).message


def test_nesting_through_aliases_and_params(work):
    aliases = "".join(f"  p{i + 1}: &p{i + 1} [*p{i}]\n" for i in range(50))
    assert "nest deeper" in work.refusal("train:\n  p0: &p0 1\n" + aliases).message
    params = "".join(f"  p{i}: [$p{i + 1}]\n" for i in range(50))
    assert "nest deeper" in work.refusal(f"{NODE}params:\n{params}  p50: 1").message


def test_aliases_that_multiply(work):
    aliases = "".join(f"  p{i + 1}: &p{i + 1} [{f'*p{i}, ' * 9}]\n" for i in range(12))
    assert "values" in work.refusal("train:\n  p0: &p0 1\n" + aliases).message


def test_params_that_multiply(work):
    params = "".join(f"  p{i}: [{f'$p{i + 1}, ' * 9}]\n" for i in range(12))
    assert "values" in work.refusal(f"{NODE}params:\n{params}  p12: 1").message


def test_long_chains(work):
    params = "".join(f"  p{i}: $p{i + 1}\n" for i in range(500))
    assert "chain of params" in work.refusal(f"{NODE}params:\n{params}  p500: 1").message
    shares = "".join(f"  n{i}: {{share: n{i + 1}}}\n" for i in range(500))
    assert "chain of shares" in work.refusal(f"nodes:\n{shares}  n500: {{op: x}}").message
    work.write("through", "inputs: [x]\nnodes: {a: {op: x}}\noutputs: {o: x}")
    assert "hand a wire on" in work.refusal("nodes: {p: {use: through, in: image, repeat: 256}}").message


def test_repeat(work):
    assert len(work.clean(f"nodes: {{a: {{op: x, in: image, repeat: {limits.MAX_REPEAT}}}}}").nodes) == 256
    assert "`repeat`" in work.refusal("nodes: {a: {op: x, in: image, repeat: 1000000000}}").message


@pytest.mark.parametrize(
    "inner", ["b: {use: NEXT, in: x, repeat: 200}", "a: {use: NEXT, in: x}, b: {share: a, in: a}"]
)
def test_parts_that_multiply(work, inner):
    for level in range(14):
        nodes = inner.replace("NEXT", f"p{level + 1}")
        work.write(f"p{level}", f"inputs: [x]\nnodes: {{{nodes}}}\noutputs: {{o: b}}")
    work.write("p14", "inputs: [x]\nnodes: {b: {op: x, in: x}}\noutputs: {o: b}")
    assert "4,000 nodes" in work.refusal("nodes: {a: {use: p0, in: image}}").message


def test_self_inclusion(work):
    assert "includes itself" in work.refusal("extends: mine").message
    work.write("other", "extends: mine")
    assert "mine.yaml -> other.yaml -> mine.yaml" in work.refusal("extends: other").fix
    work.write("part", "inputs: [x]\nnodes: {a: {use: part, in: x}}\noutputs: {o: a}")
    assert "includes itself" in work.refusal("nodes: {a: {use: part, in: image}}").message


def test_include_depth(work):
    for level in range(30):
        work.write(f"v{level}", f"extends: v{level + 1}")
        work.write(f"p{level}", f"nodes: {{a: {{use: p{level + 1}}}}}\noutputs: {{o: a}}")
    assert "deeper than the limit of 16" in work.refusal("extends: v0").message
    assert "deeper than the limit of 16" in work.refusal("nodes: {a: {use: p0}}").message


def test_too_many_errors(work):
    with pytest.raises(BlueprintError) as raised:
        work.load("nodes:\n" + "  a: {op: x}\n" * 1000)
    assert len(raised.value.diagnostics) == limits.MAX_FAULTS + 1
