"""Computes what must never change about a version-1 answer key.

`version_1.jsonl` holds keys that the last generator of version 1 drew, with the facts that it computed.
"""

from backcheck.benchmark.fills._extra_markets import all_mutants, extra_scenarios
from backcheck.storage import digest


def facts(key):
    """A verdict depends only on the hidden and the extra markets, and on the right fills there."""
    hidden, extra = key.hidden_scenarios(), extra_scenarios(key)
    mutants = all_mutants(key.grammar, key.rules)
    return {
        "fingerprint": key.fingerprint,
        "hidden": [describe_market(scenario) for scenario in hidden],
        "extra": [describe_market(scenario) for scenario in extra],
        "mutants": len(mutants),
        "caught": digest(sorted((kind, hidden[0].catches(mutant)) for mutant, kind in mutants.items())),
    }


def describe_market(scenario):
    expected = scenario.expectation
    fills = [(bar, size, round(price, 3)) for (bar, _), net in expected.fills.items() for price, size in net]
    return digest([expected.feeds[0].fingerprint, expected.first_bar, expected.random_choices, fills])
