"""Checks a mined question's verifier, and reruns it to get other answers that can serve as wrong options.

A mined question is written by a model. The verifier is a program that computes the question's answer. The
sentence is the question's text. A variant is what the verifier printed for one seed and one pair of markets.
"""

from collections.abc import Iterator
from itertools import islice
from random import Random

from backcheck.engine import Engine
from backcheck.families.quiz._bars import BarsKey
from backcheck.families.quiz._groups import OPTIONS
from backcheck.families.quiz._same_value import is_same_value
from backcheck.families.quiz._siblings import Markets
from backcheck.families.quiz._verifier import FILE_NAMES, Verifier, VerifierError
from backcheck.families.quiz.mining._candidate import Candidate, Variant
from backcheck.market import Market

# The generator's prompt promises this many reruns on other markets, and as many with other seeds.
_RERUNS = 8
# A verifier that fails on half of its reruns is unlikely to give more answers.
_MAX_FAILED_RERUNS = _RERUNS // 2


class _UnrepeatableError(VerifierError):
    """The verifier printed different things on two identical runs."""


def find_variants(
    candidate: Candidate, markets: Markets, market: Market, engine: Engine, rng: Random
) -> list[Variant]:
    """Return up to four variants with different answers.

    `markets` draws the bars for each run, and `market` is the data source from which they are loaded. Raises
    `VerifierError` if the first run fails, or if repeating a run gives different output.
    """
    variants: list[Variant] = []

    def add_variant_if_new(verifier: Verifier) -> None:
        printed = verifier.run(market, engine)
        if any(is_same_value(printed.value, variant.value) for variant in variants):
            return
        if (repeated := verifier.run(market, engine)) != printed:
            raise _UnrepeatableError(
                f"For one seed it printed {printed.value} and then {repeated.value}, or two questions."
            )
        sentence = printed.sentence or candidate.sentence
        # An askable variant is one that may supply the right option. The model that answers sees the bars and
        # the sentence, but never the seed. So a variant with a nonzero seed is askable only if its sentence
        # is new.
        is_askable = verifier.seed == 0 or all(sentence != variant.sentence for variant in variants)
        variants.append(
            Variant(verifier=verifier, sentence=sentence, value=printed.value, is_askable=is_askable)
        )

    market_pairs = _draw_market_pairs(markets, rng)
    first = Verifier(code=candidate.code, seed=0, bars=next(market_pairs))
    add_variant_if_new(first)

    # If the code reads the CSV files, rerun it on other bars before trying other seeds. Other bars change the
    # answer but not the question's text, so the text cannot reveal which option is right.
    reruns = []
    if ".csv" in candidate.code and any(name.removesuffix(".csv") in candidate.code for name in FILE_NAMES):
        reruns += [first.model_copy(update={"bars": pair}) for pair in islice(market_pairs, _RERUNS)]
    reruns += [first.model_copy(update={"seed": seed}) for seed in range(1, _RERUNS + 1)]
    failed_reruns = 0
    for verifier in reruns:
        if len(variants) == OPTIONS or failed_reruns == _MAX_FAILED_RERUNS:
            break
        try:
            add_variant_if_new(verifier)
        except _UnrepeatableError:
            raise
        except VerifierError:  # On some markets, the event that the question asks about never happens.
            failed_reruns += 1
    return variants


def _draw_market_pairs(markets: Markets, rng: Random) -> Iterator[tuple[BarsKey, BarsKey]]:
    keys = map(markets.key, markets.siblings(rng))
    return zip(keys, keys, strict=False)  # Each pair takes the next two keys from the one iterator.
