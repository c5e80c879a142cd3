"""Upgrades single records whose fields have changed since a release wrote them."""

from collections import Counter
from contextlib import suppress

from backcheck.storage._records import Fields

# Maps old names to current ones. Releases 1 and 2 did not prefix the settings of the `codegen` benchmark.
_RENAMED_SETTINGS = {"task_count": "codegen_task_count", "tasks_hash": "codegen_tasks_hash"}


def upgrade_result(result: Fields) -> Fields:
    """Add the fields that release 1 left out of a result: `suite`, `unscored` and the total `usage`.

    A result is one model's attempt at one task. Release 1 stored usage only for each turn of its `history`.
    """
    added: Fields = {}
    if "outcome" in result:
        added["unscored"] = result["outcome"] == "unscored"
    if "history" in result and "usage" not in result:
        with suppress(AttributeError, TypeError):
            usage: Counter[str] = Counter()
            for turn in result["history"]:
                usage.update(turn.get("usage", {}))
            added |= {"suite": "codegen", "usage": dict(usage)}
    return added | result


def upgrade_summary(summary: Fields) -> Fields:
    """Give the settings in a `summary.json` their current names."""
    with suppress(AttributeError, KeyError, TypeError):
        for run in summary["runs"]:
            run["settings"] = {
                _RENAMED_SETTINGS.get(name, name): value for name, value in run["settings"].items()
            }
    return summary


def upgrade_built_unit(unit: Fields) -> Fields:
    """Give release 1's record of a built unit (a batch of generated items) the fields that it lacks.

    The empty `identity` matches no current unit, so the items are built again.
    """
    return {"identity": "", "items": []} | unit
