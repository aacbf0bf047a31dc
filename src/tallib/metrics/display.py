"""Scores on the screen, in percent."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tallib.metrics.protocols import Scores, headline


def print_scores(scores: Scores) -> None:
    counts = [f"{value:,} {name[4:]}" for name, value in scores.items() if name.startswith("num_")]
    print(f"{', '.join(counts)}, {scores['protocol']} protocol")
    print_table(["score", "%"], ([name, f"{100 * value:.2f}"] for name, value in headline(scores).items()), 1)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, so that brackets in a value are not read as markup
    console = Console()
    if not console.is_terminal:
        console.width = 1000
    console.print(table)
