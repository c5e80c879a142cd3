"""Accepting a verifier, and running it again for answers that can serve as wrong options."""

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

_RERUNS = 8


def find_variants(
    candidate: Candidate, markets: Markets, market: Market, engine: Engine, draw: Random
) -> list[Variant]:
    """Up to four, with different answers. Raises `VerifierError`."""
    pairs = _pairs(markets, draw)
    first = Verifier(code=candidate.code, seed=0, bars=next(pairs))

    def variant(verifier: Verifier, earlier: list[Variant]) -> Variant | None:
        printed = verifier.run(market, engine)
        if any(is_same_value(printed.value, each.value) or printed.value == each.value for each in earlier):
            return None
        if (again := verifier.run(market, engine)) != printed:
            raise _UnrepeatableError(
                f"For one seed it printed {printed.value} and then {again.value}, or two questions."
            )
        sentence = printed.sentence or candidate.sentence
        # Under another seed and the same sentence, nothing that a solver sees would tell the two
        # answers apart.
        is_askable = verifier.seed == 0 or all(sentence != each.sentence for each in earlier)
        return Variant(verifier=verifier, sentence=sentence, value=printed.value, is_askable=is_askable)

    found = list(filter(None, [variant(first, [])]))
    # Other bars come first: they change the answer and not the prompt, so the prompt cannot point to one.
    reads_bars = (
        any(name.removesuffix(".csv") in candidate.code for name in FILE_NAMES) and ".csv" in candidate.code
    )
    others = [first.model_copy(update={"bars": pair}) for pair in islice(pairs, _RERUNS * reads_bars)]
    others += [first.model_copy(update={"seed": seed}) for seed in range(1, _RERUNS + 1)]
    failures = 0
    for verifier in others:
        if len(found) == OPTIONS or failures == _RERUNS // 2:
            break
        try:
            found += filter(None, [variant(verifier, found)])
        except _UnrepeatableError:
            raise
        except VerifierError:  # On some markets the event that it asks about never happens.
            failures += 1
    return found


class _UnrepeatableError(VerifierError):
    pass


def _pairs(markets: Markets, draw: Random) -> Iterator[tuple[BarsKey, BarsKey]]:
    keys = map(markets.key, markets.siblings(draw))
    return zip(keys, keys, strict=False)
