"""A summary as terminal tables."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from backcheck.cli._console import plain
from backcheck.report import Rate, Summary


def print_tables(figures: dict[str, Any], *, with_pairs: bool) -> None:
    summary = Summary.model_validate(figures)
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # A log has no edge to wrap at.
    if summary.quiz:
        _print_quiz(console, summary)
    if summary.models:
        _print_models(console, summary, with_pairs)
    if summary.concordance:
        _print_concordance(console, summary)
    if summary.judges:
        judges = _table("Judge", "False accepts", "False rejects", "Items", "Unscored")
        for judge in summary.judges:
            rates = map(_share, (judge.false_accepts, judge.false_rejects))
            judges.add_row(Text(plain(judge.label)), *rates, str(judge.items), str(judge.unscored))
        console.print(
            judges, "Share of wrong answers accepted and right ones rejected, with its 95% interval."
        )


def _print_quiz(console: Console, summary: Summary) -> None:
    table = _table("Quiz", "Accuracy", "Right", "Wrong", "Unparsed", "Unscored")
    for each in summary.quiz:
        counts = map(str, (each.right, each.wrong, each.unparsed, each.unscored))
        table.add_row(Text(plain(each.label) + " *" * each.is_leak_check), _share(each.accuracy), *counts)
    console.print(table, "Accuracy with its 95% interval. * Never saw the bars: a leak check. Chance is 25%.")
    for gain in summary.tool_gains:
        points = (
            f"{each * 100:+.0f}"
            for each in (gain.difference.value, gain.difference.low, gain.difference.high)
        )
        console.print(
            Text("Gain from tools for {}: {} points ({} to {}).".format(plain(gain.without_tools), *points))
        )
    console.print()


def _print_concordance(console: Console, summary: Summary) -> None:
    table = _table(
        "Concordance", "Say-do", "Do-real", "Say-result", "Sharpe", "Beat B&H", "Leaks", "Failed", "Unscored"
    )
    for each in summary.concordance:
        scores = (
            f"{rate.value:.3f}" if rate else "-"
            for rate in (each.say_do, each.do_real, each.say_result, each.sharpe)
        )
        counts = map(str, (each.beats_buy_and_hold, each.runtime_leaks, each.failed_runs, each.unscored))
        table.add_row(Text(plain(each.label)), *scores, *counts)
    console.print("", table, "Means over assets. Say-do needs --judge. Leaks are found by experiment.")


def _print_models(console: Console, summary: Summary, with_pairs: bool) -> None:
    stages = summary.stage_titles()
    funnel = _table("Model", *stages.values(), "Items", "Cut off", "Unscored")
    for model in summary.models:
        cells = [
            "not run"
            if stage == "passed" and not (model.judge or model.generated_items)
            else _share(model.stages[stage])
            for stage in stages
        ]
        funnel.add_row(
            Text(plain(model.label)), *cells, *map(str, (model.items, model.cut_off, model.unscored))
        )
    console.print(funnel, "Share of tasks passing each stage, with its 95% interval.")
    if with_pairs and summary.comparisons:
        pairs = _table("First minus second", "Stage", "Points", "95% interval", "Tasks", "p")
        for pair in summary.comparisons:
            difference = pair.difference
            pairs.add_row(
                Text(plain(f"{pair.first} - {pair.second}")),
                stages[pair.stage],
                f"{difference.value * 100:+.1f}",
                f"{difference.low * 100:+.1f} to {difference.high * 100:+.1f}",
                str(difference.tasks),
                f"{pair.p_value:.3f}",
            )
        console.print("", pairs)


def _table(first: str, *others: str) -> Table:
    columns = [Column(first, overflow="fold"), *(Column(title, justify="right") for title in others)]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _share(rate: Rate | None) -> str:
    return f"{rate.value:.0%} ({rate.low * 100:.0f}-{rate.high * 100:.0f})" if rate else "unscored"
