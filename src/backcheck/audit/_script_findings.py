"""Writes the report's statements (findings) on which prices a script got, and which series is its result.

The result is the script's equity curve. A script cannot reach the network, so Backcheck intercepts its
downloads and file reads, and serves (supplies) the prices itself. A stand-in is data that is served in place
of what was asked for, such as a file with a different name. Payments are deposits and withdrawals.
"""

from collections.abc import Iterator, Sequence

from backcheck.audit._findings import Finding
from backcheck.audit.claims import format_metric
from backcheck.audit.results import Evidence, Match
from backcheck.engine import Candidate, Result, Served

UNKNOWN_PAYMENTS = (
    "Its account jumps even when prices stay flat, so it pays money in or takes it out, or else values a "
    "holding at a wrong price. That is no profit, and the amounts could not be told exactly, so no return is "
    "given. Keep the return of each bar, without any payments, in a variable, and name that with --equity."
)
_MAX_SOURCES_SHOWN = 4
_MAX_SYMBOLS_SHOWN = 12
_MAX_NAME_CHARACTERS = 300


def served_findings(served: list[Served]) -> Iterator[Finding]:
    """Yield one finding that lists the requests served as asked, then findings on all other requests."""
    as_asked = [
        source for source in served if source.start and not (source.is_synthetic or source.is_stand_in)
    ]
    if as_asked:
        descriptions = [_describe_source(source) for source in as_asked[:_MAX_SOURCES_SHOWN]]
        if len(as_asked) > _MAX_SOURCES_SHOWN:
            descriptions.append(f"and {len(as_asked) - _MAX_SOURCES_SHOWN} more")
        yield Finding(level="ok", topic="prices", name="served", message=f"Served {'; '.join(descriptions)}.")
    if synthetic := [symbol for source in served if source.is_synthetic for symbol in source.symbols]:
        message = (
            f"Served synthetic bars for {', '.join(synthetic[:_MAX_SYMBOLS_SHOWN])}. "
            "Its figures say nothing of the real market."
        )
        yield Finding(level="note", topic="prices", name="synthetic", message=message)
    for source in served:
        if source not in as_asked and not source.is_synthetic:
            name_note = ", which has another name" if source.is_stand_in else ""
            message = f"Served {_describe_source(source)}{name_note}."
            yield Finding(level="warning", topic="prices", name="stand_in", message=message)


def _describe_source(source: Served) -> str:
    period = f"{source.start} to {source.end}" if source.start else "with no bars"
    return f"{source.asked} from {source.source}, {period}"


def result_findings(result: Match, *, is_named: bool, only_holds: bool) -> Iterator[Finding]:
    """Yield findings on which series is the result, and why. `is_named` is true if --equity chose it."""
    summary = result.summary
    if is_named:
        reason = "as --equity says"
    elif result.printed:
        reason = f"which gives what it prints: {result.printed.figure.text!r}"
    elif result.evidence >= Evidence.LISTED:
        reason = "which it shows"
    else:
        reason = "though nothing that it prints confirms that"
    message = f"Its result is {result.reference}, {reason}."
    if summary.is_profit_in_money:
        message += f" That series is a profit, and is measured against a capital of {summary.start:,.2f}."
    is_confirmed = is_named or result.evidence >= Evidence.FAINT or result.is_framework
    yield Finding(level="ok" if is_confirmed else "warning", topic="result", name="equity", message=message)
    if only_holds:
        message = "That series only holds the asset. If the script has another result, name it with --equity."
        yield Finding(level="warning", topic="result", name="only_holds", message=message)


def payment_findings(result: Result) -> Iterator[Finding]:
    """Yield a finding if deposits or withdrawals were left out of the result."""
    payments = {"pays in": result.paid_in, "takes out": result.taken_out}
    if phrases := [f"{verb} {amount:,.2f}" for verb, amount in payments.items() if amount]:
        message = (
            f"It {' and '.join(phrases)} along the way. That is not profit, so the returns here are weighted "
            "by time, and may differ from those that it prints."
        )
        yield Finding(level="note", topic="result", name="payments", message=message)


def as_candidates(matches: Sequence[Match]) -> list[Candidate]:
    return [
        Candidate(
            name=str(match.reference)[:_MAX_NAME_CHARACTERS],
            total=match.summary.earned,
            is_printed=bool(match.printed),
        )
        for match in matches
    ]


def equity_advice(candidates: list[Candidate]) -> str:
    """Return a sentence that tells the user how to pick the result."""
    if not candidates:
        return "Keep its equity for each bar in a variable, and name that with --equity."
    choices = (f"{candidate.name} ({format_metric('return', candidate.total)})" for candidate in candidates)
    return f"--equity picks one of: {'; '.join(choices)}."
