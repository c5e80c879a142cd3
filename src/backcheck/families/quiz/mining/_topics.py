"""The parts of Backtrader that mined questions should cover."""

import re
from collections import Counter
from collections.abc import Iterable

from backcheck.families.quiz.mining._candidate import Candidate

TOPICS = {
    "limit and stop orders": r"Order\.(?:Limit|Stop|StopLimit|Close)\b",
    "sizers": r"[Ss]izer",
    "analyzers": r"addanalyzer",
    "slippage": r"slippage|slip_",
    "resampling and replaying": r"resampledata|replaydata",
    "several feeds": r"datas\[1\]|data1\b|getdatabyname|bars2\.csv",
    "bracket and one-cancels-other orders": r"_bracket|\boco\b",
    "trailing stops": r"StopTrail",
    "commission schemes, margin and interest": r"CommInfo|\b(?:margin|mult|interest|leverage)\s*=",
    "order expiry and cancellation": r"\bvalid\s*=|\.cancel\(",
    "target orders": r"order_target",
    "volume fillers": r"[Ff]iller",
    "timers and cheat-on-open": r"add_timer|cheat_on_open",
}


def topics_in(code: str) -> list[str]:
    return [name for name, pattern in TOPICS.items() if re.search(pattern, code)]


def least_covered(candidates: Iterable[Candidate]) -> str:
    """A topic that was only suggested counts for a little, so that one which keeps failing cannot
    hold the rest up."""
    weights: Counter[str] = Counter()
    for each in candidates:
        weights[each.suggested_topic] += 1
        if each.status == "kept":
            weights.update(each.topics * 2)
    return min(TOPICS, key=weights.__getitem__)
