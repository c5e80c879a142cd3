"""Lists the files and variables that a command-line agent under test must not see.

These may hold answers or a random seed. With the seed, the agent could regenerate the tasks and solutions.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from backcheck.benchmark import corpus_path
from backcheck.options import EvalOptions
from backcheck.storage import cache_folder, hidden_from_agents, private_folder, stored_settings

# Matches a variable such as SEED=7, and also `--seed 7` in a command line that make or sudo stored in a
# variable.
_SEED_ASSIGNMENT = re.compile(r"""seeds?["']?[=: ]+["']?-?\d""", re.IGNORECASE)
# A shorter seed is not searched for. It would match paths and ports by chance, and is easy to guess anyway.
_MIN_SEED_DIGITS = 6


def secret_paths(options: EvalOptions) -> Iterator[Path]:
    """Yield the files and folders that may hold a seed, an answer key, a solution or hidden bars."""
    yield from (private_folder(), cache_folder(""), *hidden_from_agents())
    yield platformdirs.user_data_path("inspect_ai")  # Inspect keeps its running samples there.
    yield from Path.home().glob(".*history")  # A shell's history has each --seed that was typed.
    if history := os.environ.get("HISTFILE"):
        yield from filter(Path.is_file, [Path(history)])
    if Path(options.data).exists():
        yield Path(options.data)
    # `hidden_from_agents` lists only what this release wrote on this machine, so also search nearby folders.
    folders = {Path.cwd()}
    manifests = [*Path.cwd().glob("*/run.json"), *Path.cwd().glob("*/*/run.json")]
    for source in (options.tasks, options.questions):
        if isinstance(source, str | os.PathLike) and (Path(source).is_file() or corpus_path(source)):
            path = Path(source).resolve()
            yield path
            folders.add(path.parent)
    if options.output:
        yield Path(options.output)
        manifests += Path(options.output).resolve().parent.glob("*/run.json")
    for pattern in ("*.jsonl", "*.partial", "logs/*.eval"):
        yield from (path for folder in folders for path in folder.glob(pattern))
    yield from (manifest.parent for manifest in manifests if "seed" in stored_settings(manifest.parent))


def variables_without_seeds(seed: int) -> dict[str, str]:
    """Return this process's environment, without the variables that contain `seed` or set any seed."""
    digits = str(abs(seed))

    def holds_seed(text: str) -> bool:
        return bool(_SEED_ASSIGNMENT.search(text)) or (len(digits) >= _MIN_SEED_DIGITS and digits in text)

    return {name: value for name, value in os.environ.items() if not holds_seed(f"{name}={value}")}
