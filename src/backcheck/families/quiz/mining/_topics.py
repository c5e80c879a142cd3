"""Lists the parts of Backtrader that mined questions should cover, and picks the next one to suggest.

A mined question is written by a model, together with a verifier, the program that computes its answer. A
candidate is the record of one attempt to write one.
"""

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
"""Maps each topic to a pattern that finds its use in a verifier's code."""


def find_topics(code: str) -> list[str]:
    return [name for name, pattern in TOPICS.items() if re.search(pattern, code)]


def least_covered_topic(candidates: Iterable[Candidate]) -> str:
    """Return the topic with the least coverage so far.

    A topic's coverage rises by 2 for each kept question that uses the topic. It also rises by 1 each time the
    topic is suggested, so that a topic which never yields a question is not suggested forever.
    """
    coverage: Counter[str] = Counter()
    for candidate in candidates:
        coverage[candidate.suggested_topic] += 1
        if candidate.status == "kept":
            coverage.update(candidate.topics * 2)
    return min(TOPICS, key=coverage.__getitem__)
