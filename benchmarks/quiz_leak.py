"""Can a trained classifier, or the published set's tells, answer our questions from their text alone?

With a folder of real daily bars as its argument, it trains on every other symbol and tests on the rest.
The control swaps in wrong options made as Backtrader-Bench makes them, to show that a leak would be found.
"""

import argparse
import re
from pathlib import Path
from random import Random

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

import backcheck
from backcheck.families.quiz import STRATEGIES, TEMPLATES, Question
from backcheck.families.quiz._shortcuts import shortcut_choice

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
SLOTS = 4


def build(count, seed, **source):
    records = backcheck.build_questions(count=count, seed=seed, all_templates=True, **source)
    return [Question.model_validate(record | {"setup": None}) for record in records]


def numbers(text, count):
    return ([float(each) for each in NUMBER.findall(text)] + [np.nan] * count)[:count]


def features(question):
    """A row for each option: its numbers, and how they stand to the other options' and to the prompt's."""
    values = np.array([numbers(option, SLOTS) for option in question.options])
    others = np.array([np.delete(values, index, axis=0) for index in range(4)])
    with np.errstate(all="ignore"):
        ratios = np.sort(others / values[:, None, :], axis=1).reshape(4, -1)
        spread = np.abs(others - values[:, None, :]).sum(axis=1) / np.ptp(values, axis=0)
    prompt = [
        list(TEMPLATES).index(question.type),
        STRATEGIES.index(question.strategy_name),
        *numbers(question.stem.partition("## Strategy")[2], 8),
        *numbers(question.stem.rpartition("\n")[2], 4),
    ]
    own = [[index, len(option), ord(option[0])] for index, option in enumerate(question.options)]
    ranks = (others < values[:, None, :]).sum(axis=1)
    rows = np.hstack(
        [[prompt] * 4, own, values, values % 1, values % 10, values % 100, ranks, spread, ratios]
    )
    return np.where(np.isfinite(rows), rows, -1e9)


def words(questions):
    lines = (
        " ".join(
            f"{each.type}:{word} {each.strategy_name}:{each.type}:{word}"
            for word in [*option.split(), option[:3], option[-2:]]
        )
        for each in questions
        for option in each.options
    )
    return HashingVectorizer(token_pattern=r"\S+").transform(lines)


def hits(model, encode, train, test):
    model.fit(encode(train), [letter == each.letter for each in train for letter in "ABCD"])
    picked = model.decision_function(encode(test)).reshape(-1, 4).argmax(axis=1)
    return picked == ["ABCD".index(each.letter) for each in test]


def boosted(train, test):
    model = HistGradientBoostingClassifier(
        max_iter=200, early_stopping=False, categorical_features=[0, 1], random_state=0
    )
    return hits(model, lambda questions: np.vstack([features(each) for each in questions]), train, test)


def with_published_options(question, draw):
    def scaled():
        factor = draw.choice([0.7, 0.8, 0.9, 1.1, 1.2, 1.3]) + draw.uniform(-0.03, 0.03)
        return NUMBER.sub(lambda n: f"{float(n[0]) * factor:.{2 * ('.' in n[0])}f}", question.value)

    listed = [f"{letter}. {question.value if letter == question.letter else scaled()}" for letter in "ABCD"]
    return Question(**question.model_dump() | {"question": "\n".join([question.stem, *listed])})


def show(name, right, test):
    by_template = {each: right[[question.type == each for question in test]].mean() for each in TEMPLATES}
    worst = max(by_template, key=by_template.get)
    print(
        f"{name}: {right.mean():.1%} of {len(test):,}; most on one template {by_template[worst]:.1%} "
        f"({worst})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--train", type=int, default=20_000)
    parser.add_argument("--test", type=int, default=1000 * len(TEMPLATES))
    options = parser.parse_args()
    sources = [{}, {}]
    if options.folder:
        symbols = sorted(path.stem.removesuffix("_1d") for path in options.folder.glob("*_1d.csv"))
        sources = [{"data": options.folder, "symbols": symbols[half::2]} for half in (0, 1)]
        print("train on", *symbols[::2], "| test on", *symbols[1::2])
    train, test = build(options.train, 1, **sources[0]), build(options.test, 2, **sources[1])
    draw = Random(0)
    tells = np.array(["ABCD"[shortcut_choice(each.stem, each.options, draw)] == each.letter for each in test])
    show("shortcuts", tells[:5000], test[:5000])
    show("boosted trees", boosted(train, test), test)
    show("linear on words", hits(SGDClassifier(loss="log_loss", random_state=0), words, train, test), test)
    train, test = ([with_published_options(each, draw) for each in part[:5000]] for part in (train, test))
    show("control, boosted trees", boosted(train, test), test)


if __name__ == "__main__":
    main()
