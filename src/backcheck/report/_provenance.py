"""Says where a report's figures come from: the edition or the items' hash, the turns and the versions."""

from collections.abc import Sequence

from backcheck.benchmark import grouped, short_label
from backcheck.storage import RunInfo


def items_hash(run: RunInfo) -> str:
    """Return the hash by which two labs can tell that their runs had the same items."""
    return run.edition_hash or str(run.settings.get("inputs_hash", "unknown"))


def versions_text(run: RunInfo) -> str:
    return ", ".join(f"{name} {version}" for name, version in run.versions.items())


def provenance(runs: Sequence[RunInfo]) -> list[str]:
    """Return sentences on the runs' items and settings, and on their versions. Like runs share a sentence."""
    sentences = []
    for describe in (_describe_items, lambda run: f"versions: {versions_text(run)}"):
        alike = grouped(runs, describe)
        for description, same_runs in alike.items():
            names = ", ".join(dict.fromkeys(run.name for run in same_runs))
            opening = f"In {names}: {description[0]}" if len(alike) > 1 else description[0].upper()
            sentences.append(f"{opening}{description[1:]}.")
    return sentences


def _describe_items(run: RunInfo) -> str:
    edition = f"edition {run.edition}" if run.edition else "no edition"
    turns = "1 turn" if run.turns == 1 else f"up to {run.turns} turns"
    epochs = "1 epoch" if run.epochs == 1 else f"{run.epochs} epochs"
    judge = f", judged by {short_label(run.judge, run.labels)}" if run.judge else ""
    return f"{edition}, items' hash {items_hash(run)}, {turns}, {epochs}{judge}"
