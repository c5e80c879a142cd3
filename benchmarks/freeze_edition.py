"""Generates the items of the editions, writes them into the package, and pins their hashes for the tests.

    python benchmarks/freeze_edition.py [FAMILY]...

With no family named, it freezes all six. Otherwise the other families keep their items. Never freeze a
released edition again: give new items a new folder and new names in `backcheck.editions`.

The generators' seed is derived from your private seed and is stored nowhere. So no `--seed` leads an agent,
an export or a corpus to the public items.
"""

import json
import sys
from functools import partial
from itertools import chain, islice
from pathlib import Path

from backcheck.benchmark import Context, Grading, build_once, family_named, load_tasks
from backcheck.editions import EDITIONS, FrozenItems, suite_of_records, write_items
from backcheck.engine import Engine, tune_this_process
from backcheck.families.judge import judge_cases
from backcheck.families.quiz import generated_questions, make_recipe
from backcheck.market import Market
from backcheck.options import EvalOptions, JobOptions, QuestionOptions, derived_seed
from backcheck.storage import cache_folder

SMALL, FULL = EDITIONS["small"], EDITIONS["full"]
PINS = Path(__file__).parents[1] / "tests/evals/edition_hashes.json"
LEVELS = range(1, 6)


def build_task(name, seed, index):
    """Build one task. The levels take turns, so that the small edition has them all."""
    return [family_named(name).built(seed, index, LEVELS[index % len(LEVELS)])]


def build_cases(engine, count):
    """Build the judges' cases. They show solutions, so their tasks are not those of the small edition."""
    tasks = load_tasks(FULL.items("codegen").records[SMALL.counts["codegen"] :]).values()
    cases_of = partial(judge_cases, family_named("codegen"), Grading(engine, Market(), lookahead=False))
    return [case.model_dump(mode="json") for case in islice(chain.from_iterable(map(cases_of, tasks)), count)]


def generate(name, engine):
    """Return the records of a family's items."""
    count, seed = FULL.counts[name], derived_seed(f"edition {FULL.folder.name}")
    if name == "concordance":
        return []
    if name == "judge":
        return build_cases(engine, count)
    journal = cache_folder(f"edition-{name}.jsonl")  # An interrupted build resumes from it.
    journal.parent.mkdir(parents=True, exist_ok=True)
    if name == "quiz":  # With the bars in the prompt, a model without tools can do better than guess.
        options = QuestionOptions(seed=seed, inline_bars=True, jobs=1)
        questions = generated_questions(make_recipe(options), count, options, journal)
        records = [question.model_dump(mode="json") for question in questions]
    else:
        records = build_once(partial(build_task, name, seed), seed, count, JobOptions(jobs=1), journal)
    journal.unlink()
    return records


def freeze(name, engine):
    records = generate(name, engine)
    context = Context(EvalOptions(name, output="", seed=0), engine, Market(), judge=None)
    suite = suite_of_records(FULL, family_named(name), records, context)
    assert len(suite.items) == FULL.counts[name], f"{name} has only {len(suite.items)} items"
    write_items(FULL.folder, name, FrozenItems(records, list(suite.inputs.values())))


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(FULL.counts):
        sys.exit(f"There is no family named {min(unknown)}.")
    tune_this_process()
    with Engine(jobs=1) as engine:
        for name in FULL.counts:
            if name in sys.argv[1:] or not sys.argv[1:]:
                freeze(name, engine)
                print(f"Froze {FULL.counts[name]} items of {name}.", flush=True)
    hashes = {name: edition.hash for name, edition in EDITIONS.items()}
    PINS.write_text(json.dumps(hashes, indent=2) + "\n")
    print(hashes)
