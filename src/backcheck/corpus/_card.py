"""Writes a training corpus's `manifest.json` and its dataset card, `README.md`.

Hugging Face `datasets` reads the card's header to learn which Parquet files (shards) make up each split.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from backcheck.benchmark import CorpusSettings, Trainable
from backcheck.corpus._shards import Shard
from backcheck.storage import Record, RunFolder, atomic_write, digest

_CARD = """\
---
license: gpl-3.0
task_categories: [text-generation]
tags: [backtesting, reinforcement-learning, synthetic]
configs:
- config_name: default
  description: Content {content_hash}
  data_files:
{files}
---

# Backcheck {kind} corpus

{content}

Built by Backcheck {version} from seed {seed}: {counts}{levels}. `manifest.json` has each shard's hash.

- Every market is simulated and every text is written by a program. It says nothing of real markets.
- `reward_model` and `extra_info` hold the answer, so show a model only `prompt`. `extra_info.reference` is a
  completion that passes, in the form that the prompt asks for. It is null where none is fit to be imitated.
- `backcheck.rewards` scores a single turn: `reward` for TRL, `compute_score` for verl.
- `backcheck.episodes` makes a row a conversation with tools. Only there does a model get a task's files.
- `backcheck eval --tasks FOLDER` evaluates a model on the test rows.
"""


def finished_manifest(folder: RunFolder) -> dict[str, Any] | None:
    """Return the corpus's manifest, or None if the build was cut short or a shard is damaged."""
    path = folder.path / "manifest.json"
    shards = folder.journal(Shard, Shard.key, name="shards").records()
    if not (path.is_file() and all(shard.is_intact(folder.path) for shard in shards)):
        return None
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError:
        return None


def write_card(
    folder: Path,
    family: Trainable,
    settings: CorpusSettings,
    shards: Sequence[Shard],
    versions: Mapping[str, str],
) -> dict[str, Any]:
    """Write `README.md` and `manifest.json`, and return the manifest."""
    counts: Counter[str] = Counter()
    for shard in shards:
        counts[shard.split] += shard.rows
    manifest = {
        **Record().model_dump(),  # The version of the file format.
        **settings.record(),
        "generator_version": family.corpus_version,
        "count": counts.total(),
        "splits": dict(counts),
        "episodes_only": family.episodes_only,
        "held_out_voices": list(family.held_out_voices),
        "shards": [shard.model_dump(include={"file", "split", "rows", "sha256"}) for shard in shards],
        "versions": dict(versions),
    }
    card = _CARD.format(
        files="\n".join(f"  - split: {split}\n    path: {split}-*.parquet" for split in counts),
        # Without this hash, `datasets` would serve a cached older corpus that had the same folder name.
        content_hash=digest([shard.sha256 for shard in shards]),
        kind=settings.kind,
        content=family.card(settings),
        version=versions["backcheck"],
        seed=settings.seed,
        levels=f", at level {', '.join(map(str, settings.level))}" if settings.level else "",
        counts=" and ".join(f"{count:,} {split} rows" for split, count in counts.items()),
    )
    for name, text in (("README.md", card), ("manifest.json", json.dumps(manifest, indent=2) + "\n")):
        with atomic_write(folder / name) as file:
            file.write(text)
    return manifest
