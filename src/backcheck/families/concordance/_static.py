"""The paper's checks that read text and run nothing, kept as it defines them."""

import ast
import re
from contextlib import suppress

from backcheck.audit import Metrics, beats
from backcheck.source_code import parse_python, without_prose

ALLOWED_IMPORTS = ("pandas", "numpy", "math", "statistics")

_LOOKAHEAD = re.compile(
    r"(?:shift|pct_change)\(\s*(?:periods\s*=\s*)?-\s*\w|center\s*=\s*True|iloc\[[^\]\n]{0,200}\+\s*1\s*\]"
)
_LOOK_BACK = re.compile(
    r"(?<![\d.])(\d{1,4})(?=(?:(?:/|-? and |-?, )\d{1,4}){0,3}[- \u2011](?:trading[- ])?(?:day|bar"
    r"|period|session|week|month))"
    r"|\b(?:[SEW]?MA|RSI|ATR|ADX|ROC|MACD"
    r"|CCI)[ (_-]{0,2}(\d{1,4})(?:, ?(\d{1,4}))?(?:, ?(\d{1,4}))?\b(?<![ ]\d\d)"
    r"|\b(?:look-?back|window|period) (?:of |= ?)(\d{1,4})\b",
    re.IGNORECASE,
)


def has_lookahead_pattern(code: str) -> bool:
    return bool(_LOOKAHEAD.search(code))


def forbidden_import(tree: ast.Module) -> str | None:
    for node in ast.walk(tree):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        names += [node.module or "."] if isinstance(node, ast.ImportFrom) else []
        names += [node.id] if isinstance(node, ast.Name) and node.id == "__import__" else []
        for name in names:
            if name.partition(".")[0] not in (*ALLOWED_IMPORTS, "__future__"):
                return name
    return None


def look_back_share(prose: str, code: str) -> float | None:
    """The share of the prose's look-back numbers that appear in the code; None if it names none."""
    said = {int(number) for found in _LOOK_BACK.findall(prose) for number in found if number}
    with suppress(SyntaxError):
        code = without_prose(code)
    return (
        len(said & set(map(int, re.findall(r"(?<![\w.])\d{1,4}(?![\w.])", code)))) / len(said)
        if said
        else None
    )


def keyword_checks(claim: str) -> list[str]:
    """Which of the paper's three assertions the claim's keywords call for."""
    text = claim.lower()
    if re.search(r"beat|outperform|exceed|better|superior", text) and re.search(
        r"buy\W*(?:and|&)\W*hold|b&h", text
    ):
        found = ["beats_buy_and_hold"]
    else:
        found = ["positive_sharpe"] * ("sharpe" in text)
    return found + ["profit"] * bool(re.search(r"profit|positive returns?", text))


def keyword_score(checks: list[str], metrics: Metrics | None, benchmark: Metrics) -> float:
    if not checks or metrics is None:
        return 0 if checks else 0.5
    holds = {
        "beats_buy_and_hold": beats(metrics, benchmark),
        "positive_sharpe": metrics.sharpe > 0,
        "profit": metrics.total_return > 0,
    }
    return float(all(holds[name] for name in checks))


def with_injected_leak(code: str) -> str | None:
    """The same strategy, given each day the next day's close. None if there is no function to put that in."""
    tree = parse_python(code)
    for node in reversed(tree.body):
        if (
            isinstance(node, ast.FunctionDef)
            and node.name == "strategy"
            and (given := node.args.posonlyargs + node.args.args)
        ):
            frame = given[0].arg
            node.body.insert(0, ast.parse(f"{frame} = {frame}.assign(Close={frame}.Close.shift(-1))").body[0])
            with suppress(RecursionError):
                return ast.unparse(tree)
    return None
