from rich.console import Console

from composer.evaluation import metric_tables, score
from tests.evaluation.scenes import make_results, make_split, thing

BOX = [10, 10, 50, 50]


def test_tables_show_names_as_written_and_the_cap():
    split = make_split([thing(BOX, 0), thing(BOX, 1)])
    metrics = score(make_results((0, 0, BOX, 0.9)), split, ["[/red] cell", ":dog:", "unseen"], 300)
    console = Console(width=80, color_system=None)
    with console.capture() as captured:
        console.print(*metric_tables(metrics))
    lines = [" ".join(line.split()) for line in captured.get().splitlines()]

    assert "[/red] cell 1 1.000 1.000 1.000 1.000" in lines
    assert ":dog: 1 0.000 0.000 0.000 0.000" in lines
    assert "all 2 0.500 0.500 0.500 0.500" in lines
    assert "classes without objects, not scored: 1" in lines
    assert "AP 0.500 - 0.500 -" in lines
    assert "cap: 300 detections an image and class" in lines
