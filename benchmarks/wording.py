"""Measures how varied the wording of a task file is: its distinct words, and how many sentences recur.

    python benchmarks/wording.py TASKS [TASKS ...]

A file holds our tasks, as JSON Lines, or QuantCode-Bench's, as one JSON array. The figures are for random
samples of sixty tasks. A word is a run of letters, in lower case. Every line is split into sentences, so a
heading or a line of pseudo-code is a sentence too. A sentence recurs if it occurs more than once in the
sample, with case and list marks ignored and numbers masked. All of its occurrences count, the first included.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from random import Random
from statistics import median

SAMPLE_SIZE = 60
SAMPLE_COUNT = 200


def read_texts(path):
    content = Path(path).read_text(encoding="utf-8")
    if content.lstrip().startswith("["):
        return [task["reformulated_task"] for task in json.loads(content)]
    return [json.loads(line)["description"] for line in content.splitlines() if line.strip()]


def distinct_words(texts):
    return len({word for text in texts for word in re.findall(r"[a-z]+", text.lower())})


def sentences(text):
    """Return the text's sentences in lower case, with each number masked."""
    pieces = re.split(r"(?<=[.?!])\s+|\n", re.sub(r"\d+(?:[.,]\d+)*", "0", text.lower()))
    bare = (re.sub(r"^(?:[-*#\s]|\(?0\) )+|[*.:\s]+$", "", piece) for piece in pieces)
    return [sentence for sentence in bare if re.search(r"[a-z]", sentence)]


def recurring_share(texts):
    counts = Counter(sentence for text in texts for sentence in sentences(text))
    return sum(count for count in counts.values() if count > 1) / counts.total()


def main(paths):
    for path in paths:
        texts, rng = read_texts(path), Random(0)
        samples = [rng.sample(texts, min(SAMPLE_SIZE, len(texts))) for _ in range(SAMPLE_COUNT)]
        words, shares = sorted(map(distinct_words, samples)), sorted(map(recurring_share, samples))
        length = median(len(text.split()) for text in texts)
        print(
            f"{path}: {len(texts)} tasks of {length:.0f} words (median). "
            f"In {SAMPLE_COUNT} samples of {len(samples[0])}: {median(words):.0f} distinct words "
            f"({words[0]} to {words[-1]}), and {median(shares):.0%} of sentences recur "
            f"({shares[0]:.0%} to {shares[-1]:.0%})."
        )


if __name__ == "__main__":
    main(sys.argv[1:])
