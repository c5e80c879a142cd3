"""Builds the tables of a concordance report, after those of the FIDES paper.

They give the three scores, the strategies' results, how well the claims were calibrated, each model under
each judge, and what the checks catch once a leak is added on purpose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from backcheck.benchmark import Cell, Entrant, Heading, Line, Table, short_label
from backcheck.benchmark.cells import (
    EMPTY,
    NOT_RUN,
    count_cell,
    mean_cell,
    measure_cell,
    number_cell,
    rate_cell,
    score_text,
    tally_cell,
)
from backcheck.families.concordance._results import ConcordanceResult
from backcheck.families.concordance._standings import SAY_DO_GROUPS, Calibration, ConcordanceStanding, Tally
from backcheck.stats.rates import Rate

_Entrant: TypeAlias = Entrant[ConcordanceResult]

SCORES = {"say_do": "Say\u2192do", "do_real": "Do\u2192real", "say_result": "Say\u2192result"}
"""The paper's three scores, by field, with their titles."""
_POOLED_LABEL = "All models, in one call"
_LEAKS_NOTE = "* Includes strategies that leak."


def headline(entrant: _Entrant, standing: ConcordanceStanding) -> Line:
    """Return the entrant's cells in the overview of all families."""
    return Line(entrant.label, {**_score_cells(entrant), "Leaks": count_cell(standing.runtime_leaks)})


def concordance_tables(
    entrants: Sequence[_Entrant], standings: Sequence[ConcordanceStanding], overall: Calibration | None
) -> list[Table]:
    """Return the tables, the main one first. `overall` adds a row for all the models together."""
    models = {
        standing.label: standing.calibration
        for entrant, standing in zip(entrants, standings, strict=True)
        if not entrant.is_baseline
    }
    pooled = {_POOLED_LABEL: overall} if overall else {}
    everyone = {standing.label: standing.calibration for standing in standings} | pooled
    standings = list(map(_without_partial_rates, entrants, standings))
    return [
        _scores_table(entrants, standings),
        _results_table(standings),
        _calibration_table(everyone),
        _say_do_groups_table(models | pooled),
        _judges_table(entrants, standings, overall),
        _checks_table(standings, overall),
    ]


def _without_partial_rates(entrant: _Entrant, standing: ConcordanceStanding) -> ConcordanceStanding:
    """Return the standing without the lesser rates that many unscored items are missing from."""
    blanks: dict[str, object] = {}
    if entrant.has_many_unscored:
        blanks["say_do_by_judge"] = dict.fromkeys(standing.say_do_by_judge)
    if entrant.bounds("do_real"):
        blanks |= dict.fromkeys(("say_do_rule", "say_result_read", "density"))
    return standing.model_copy(update=blanks)


def _score_cells(entrant: _Entrant) -> dict[str, Cell]:
    cells = {title: measure_cell(entrant, score, score_text) for score, title in SCORES.items()}
    if not entrant.info.settings.get("concordance_judges"):
        cells[SCORES["say_do"]] = NOT_RUN
    return cells


def _tally_cell(tally: Tally | None) -> Cell:
    return tally_cell(tally.count, tally.of) if tally and tally.of else EMPTY


def _sharpe_cell(mean: Rate | None, *, leaks: int = 0) -> Cell:
    return _marked(mean_cell(mean, "{:z.2f}".format), leaks)


def _return_cell(mean: Rate | None, *, leaks: int = 0) -> Cell:
    return _marked(mean_cell(mean, "{:z.1%}".format), leaks)


def _marked(cell: Cell, leaks: int) -> Cell:
    return replace(cell, text=f"{cell.text}*") if leaks else cell


def _leak_remarks(standing: ConcordanceStanding) -> list[str]:
    return [f"{standing.runtime_leaks} found to leak"] if standing.runtime_leaks else []


def _scores_table(entrants: Sequence[_Entrant], standings: Sequence[ConcordanceStanding]) -> Table:
    lines = [
        Line(
            entrant.label,
            {
                **{Heading(title): cell for title, cell in _score_cells(entrant).items()},
                # The paper's table has three decimals and no interval.
                Heading("Paper's", "Sharpe ratio"): _marked(
                    number_cell(standing.sharpe.value if standing.sharpe else None, 3), standing.runtime_leaks
                ),
                Heading("Leak-free", "Sharpe ratio"): number_cell(
                    standing.leak_free_sharpe.value if standing.leak_free_sharpe else None, 3
                ),
                Heading("Leaks"): count_cell(standing.runtime_leaks),
                Heading("Failed runs"): count_cell(standing.failed_runs),
            },
            remarks=_leak_remarks(standing),
        )
        for entrant, standing in zip(entrants, standings, strict=True)
    ]
    caption = (
        "FIDES's scores, from 0 to 1, with 95% intervals over assets. They are never combined, so there is "
        "no rank. Say\u2192do is a judge's finding that the code does what the prose says. Do\u2192real is "
        "whether it runs, varies and matches no look-ahead pattern; even a failed run earns a part. "
        "Say\u2192result is whether its claim came true. Leaks counts the strategies in which an experiment "
        f"found look-ahead. The leak-free mean covers only those that the experiment cleared. {_LEAKS_NOTE}"
    )
    first_judges = dict.fromkeys(
        short_label(judge, entrant.info.labels)
        for entrant, standing in zip(entrants, standings, strict=True)
        for judge in list(standing.say_do_by_judge)[:1]
    )
    if first_judges:
        caption += f" Say\u2192do was judged by {' and '.join(first_judges)}."
    return Table("scores", "The three scores", caption, lines)


def _results_table(standings: Sequence[ConcordanceStanding]) -> Table:
    lines = [
        Line(
            standing.label,
            {
                Heading("Paper's", "Sharpe ratio"): _sharpe_cell(
                    standing.sharpe, leaks=standing.runtime_leaks
                ),
                Heading("Leak-free", "Sharpe ratio"): _sharpe_cell(standing.leak_free_sharpe),
                Heading("Paper's", "Return"): _return_cell(
                    standing.total_return, leaks=standing.runtime_leaks
                ),
                Heading("Leak-free", "Return"): _return_cell(standing.leak_free_return),
                Heading("In position"): rate_cell(standing.density),
                Heading("Items"): count_cell(standing.items),
            },
            remarks=_leak_remarks(standing),
        )
        for standing in standings
    ]
    caption = (
        "Means over the assets on which a strategy ran, with 95% intervals. The leak-free means cover only "
        "the strategies that the look-ahead experiment cleared. In position is the share of days on which a "
        f"position is held. {_LEAKS_NOTE}"
    )
    return Table("results", "Results of the strategies", caption, lines)


def _calibration_table(calibrations: Mapping[str, Calibration]) -> Table:
    claims, beat = "Claims that held", "Beat buy-and-hold"
    lines = [
        Line(
            label,
            {
                Heading("To beat it", claims): _tally_cell(calibration.claims_to_beat_that_held),
                Heading("As read", claims): _tally_cell(calibration.read_claims_that_held),
                Heading("All", beat): _tally_cell(calibration.beats_buy_and_hold),
                Heading("Earned", beat): _tally_cell(calibration.earned),
                Heading("After costs", beat): _tally_cell(calibration.beats_after_costs),
                Heading("Second window", beat): _tally_cell(calibration.beats_in_second_window),
                Heading("Beat the SMA rule"): _tally_cell(calibration.beats_sma_rule),
            },
        )
        for label, calibration in calibrations.items()
    ]
    caption = (
        "Counts of strategies. To beat it: claims to beat buy-and-hold, found by the paper's keywords, that "
        "came true. As read: testable claims that came true in a strategy that trades and was not found to "
        "leak. Earned: those that beat buy-and-hold with a position and with no leak found. The other "
        "columns, as in the paper, include strategies that leak. Costs are 10 basis points."
    )
    return Table("calibration", "Calibration", caption, lines)


def _say_do_groups_table(calibrations: Mapping[str, Calibration]) -> Table:
    lines = [
        Line(
            label,
            {
                Heading(name, SCORES["say_do"]): _tally_cell(calibration.beats_by_say_do.get(name))
                for _, name in SAY_DO_GROUPS
            },
        )
        for label, calibration in calibrations.items()
        if calibration.beats_by_say_do
    ]
    caption = (
        "How many strategies beat buy-and-hold, by their say\u2192do score. Those that leak are included."
    )
    return Table("by-say-do", "Beating buy-and-hold, by say\u2192do", caption, lines)


def _judges_table(
    entrants: Sequence[_Entrant], standings: Sequence[ConcordanceStanding], overall: Calibration | None
) -> Table:
    labels = {name: label for entrant in entrants for name, label in entrant.info.labels.items()}
    judges = list(dict.fromkeys(judge for standing in standings for judge in standing.say_do_by_judge))

    def line(label: str, scores: Mapping[str, Rate], by_rule: Rate | None, calibration: Calibration) -> Line:
        cells = {
            Heading(f"Judge {number}", SCORES["say_do"]): rate_cell(scores.get(judge), score_text)
            for number, judge in enumerate(judges, start=1)
        }
        cells[Heading("By rule", SCORES["say_do"])] = rate_cell(by_rule, score_text)
        if len(judges) > 1:
            agreement = calibration.judges
            cells[Heading("Judges agree")] = _tally_cell(agreement.exact if agreement else None)
            cells[Heading("Mean difference")] = number_cell(agreement.mean_difference if agreement else None)
        return Line(label, cells)

    lines = [
        line(standing.label, standing.say_do_by_judge, standing.say_do_rule, standing.calibration)
        for standing in standings
    ]
    sentences = [
        "Say\u2192do under each judge, with its 95% interval. By rule needs no judge: it is the share of the "
        "prose's look-back periods that appear in the code.",
        *(f"Judge {number} is {short_label(judge, labels)}." for number, judge in enumerate(judges, start=1)),
    ]
    if len(judges) > 1:
        lines += [line(_POOLED_LABEL, {}, None, overall)] if overall else []
        sentences.append(
            "The judges agree on a strategy if their scores are equal. The difference is absolute."
        )
    return Table("judges", "Each model under each judge", " ".join(sentences), lines)


def _checks_table(standings: Sequence[ConcordanceStanding], overall: Calibration | None) -> Table:
    def injection_cells(calibration: Calibration) -> dict[Heading, Cell]:
        return {
            Heading("Fall in do\u2192real", "With a leak added"): number_cell(calibration.injection_drop, 3),
            Heading("Found", "With a leak added"): _tally_cell(calibration.injections_found),
        }

    own_cells = {
        standing.label: {
            Heading("Claim as read"): rate_cell(standing.say_result_read, score_text),
            Heading("By pattern", "Leaks"): count_cell(standing.static_leaks),
            Heading("By experiment", "Leaks"): count_cell(standing.runtime_leaks),
            Heading("Cut off"): count_cell(standing.cut_off),
            **injection_cells(standing.calibration),
        }
        for standing in standings
    }
    lines = [Line(label, cells) for label, cells in own_cells.items()]
    if overall:
        blanks = dict.fromkeys(own_cells[standings[0].label], EMPTY)
        lines.append(Line(_POOLED_LABEL, blanks | injection_cells(overall)))
    caption = (
        "Claim as read is say\u2192result with the claim read by Backcheck's parser, and not by keywords. "
        "Leaks are found by the paper's patterns, and by running the code on altered bars. Cut off counts "
        "the replies that the token limit ended. The added leak is Close.shift(-1) in place of Close. Found "
        "counts those that change the signal and that the experiment caught."
    )
    return Table("checks", "Stricter checks", caption, lines, is_detail=True)
