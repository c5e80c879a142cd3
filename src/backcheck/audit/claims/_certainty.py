"""Decides whether a clause in an author's claim about a strategy can safely be parsed by its keywords.

Keywords are the words for metrics, comparisons and buy-and-hold. Other words can deny or restrict a claim, as
in "beats the market in recessions", and there are too many such words to list. This module therefore lists
the harmless words, and treats a clause with any other word as uncertain. Only the grammatical subject of a
clause may have unlisted words.
"""

import re

from backcheck.audit.claims import _words as words

_AUXILIARIES = "should will would may might could can must shall ought is are was were has have had does do"
_HARMLESS_VERBS = """
    achieve allow appear attain be believe bring carry close come compound continue deliver end
    enable ensure exhibit expect experience fall fare finish generate get give go grow help hold incur intend
    anticipate keep land lead leave let lift lose maintain make manage mean offer post predict preserve
    produce provide prove reach realise realize remain run see seek settle show sit stay strive suffer sustain
    tend think try turn earn enjoy restrict constrain contain confine bound push drop dip rise climb
    boast display register"""
_VERBS_THAT_ARE_ALSO_NOUNS = (
    "aim attempt average cap claim design forecast hope project promise record result target yield"
)
_STRATEGY_NOUNS = """it this strategy rule rules system model approach setup signal portfolio method algorithm
    overlay filter crossover rotation version"""
_HARMLESS_WORDS = """
    a an the its our their these those that we i us one of to in on at by for than as out up down over
    across throughout from through and or also still thereby therefore thus hence so then nonetheless all
    itself each either ever always well very much far just only even here there which what
    likely probably generally typically usually consistently reliably historically slightly modestly clearly
    significantly substantially materially meaningfully markedly noticeably considerably comfortably somewhat
    marginally potentially ultimately strictly firmly easily simply merely outright overall hopefully
    cumulatively simultaneously passively notably steadily safely actually really fully
    able capable potential plausible possible goal goals objective purpose edge advantage hypothesis thesis
    expectation built meant been being kept held made poised set engineered
    max maximum minimum worst worst-case largest deepest total cumulative net raw gross final annual annually
    annualised annualized yearly realised realized historical compounded positive strong solid high low good
    modest healthy attractive consistent steady stable smoother respectable decent excellent robust slight
    significant meaningful substantial clear simple plain traditional standard naive static classic basic pure
    ratio ratios rate rates percentage share fraction level levels figure terms basis measured metric
    performance profile equity curve account capital value money growth loss losses decline risk winners
    trade trades closed position positions investor investors investment ownership baseline same TICKER
    versus vs against relative compared comparison inclusive range somewhere
    test tests testing tested backtest backtested evaluation holdout hold-out sample out-of-sample in-sample
    unseen data period window horizon span history full whole entire long long-run long-term term time
    cycle cycles multi-year years year after costs cost fees commission commissions slippage
    transaction trading frictions including included etf fund asset index stock underlying basket universe"""
# These words show that a clause reports someone else's result or opinion, or depends on another clause.
_OTHER_SUBJECT = re.compile(
    r"\b(?:that|which|who|where|how|why|others?|most|many|some|few|rivals?|competing|critics?|people|they"
    r"|previous\w*|earlier|original\w*|former\w*|initial\w*|says?|said|claim\w*|allege\w*|supposed\w*|pretend\w*"
    r"|imagin\w+|suppose|wish\w*|den(?:y|ies)|nobody|none|myth)\b"
)
# An opening such as "we believe that", which does not change what is claimed.
_ENDORSEMENT = re.compile(
    r"^ ?(?:only|(?:we|i) (?:claim|believe|expect|think|predict|anticipate|hypothesi[sz]e|find)"
    r"|it is (?:expected|likely|anticipated)"
    r"|(?:our|my|the) (?:hypothesis|thesis|claim|expectation|edge|idea) is)(?: that)?\b|\bso that\b"
)
# A phrase that says how the strategy works, such as "uses a trend filter to".
_METHOD_PHRASE = re.compile(
    r"\b(?:exploit|use|capture|harvest|combine|leverage|ride|filter|buy|sell|follow|rotate|trade|time|employ"
    r"|scale|relie|applie)s (.{1,80}) to "
)
# The start of a phrase that may restrict a claim, such as "only in" or "as long as".
_RESTRICTION_START = re.compile(
    rf" ?(?:{words.CONDITION}|(?:only|except|in|on|for|over|under|before|outside|excluding|ignoring|or so"
    r"|(?:as|so) long as|at least|mostly|mainly|which is|according to)\b)"
)
_TOKEN = re.compile(r"[\w%&](?:[\w%&./-]*[\w%])?")
# Words about time are harmless here, because `_periods.py` checks any stated period against the backtest's.
_PERIOD = re.compile(
    r"\b(?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* )?\d{4} (?:to|through) "
    r"(?:[a-z]+ )?\d{4}\b"
    r"|\bbetween [a-z]+ \d{4}|^ ?[a-z]+ \d{4}|\b\w+[- ]years?\b(?<!per year)|\b(?:full )?market cycles?"
    r"|\bdaily (?=(?:TICKER )?(?:data|bars))|\bbars\b|\bper (?:annum|year)\b|\bin order\b|'s\b"
)
_KEYWORD = re.compile(
    "|".join([*words.METRICS.values(), words.PROFIT, words.LOSS, words.BENCHMARK, *words.DIRECTIONS.values()])
)
_CLAIM_RELEVANT_WORD = re.compile(
    "|".join([*words.METRICS.values(), words.BENCHMARK, words.NEGATION, r"trades|(?<!stop.)loss"])
)
# A subject such as "this dual momentum strategy". `[2:]` skips the pronouns "it" and "this".
_NAMED_STRATEGY = re.compile(
    rf"\b(?:this|the|our) ((?:[\w/-]+ ){{1,3}}?)(?:{'|'.join(_STRATEGY_NOUNS.split()[2:])})\b"
)


def _third_person(verb: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("ch", "sh", "o")) else "s")


def _verb_forms(verb: str) -> set[str]:
    stems = {verb, verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb)}
    return {verb, _third_person(verb), *(stem + ending for stem in stems for ending in ("ed", "ing"))}


_VERBS = [*_HARMLESS_VERBS.split(), *_VERBS_THAT_ARE_ALSO_NOUNS.split()]
_KNOWN_WORDS = {
    *f"{_AUXILIARIES} {_STRATEGY_NOUNS} {_HARMLESS_WORDS}".split(),
    *(form for verb in _VERBS for form in _verb_forms(verb)),
}
_COMPARING_VERB = (
    r"(?:beat|out-?[a-z]{2,}?|under-?perform|exceed|surpass|top|lag|trail|win|reduce|lower|cut|limit|improve)"
)
# A known verb in a form that can be the main verb of a clause, and not after "to" or an article.
# This is slow to compile, so that waits until there is a claim to read.
_FINITE_VERB = (
    r"(?<![\w-])(?<!\bto )(?<!\bthe )(?<!\bits )(?<!\ba )(?<!\ban )(?<!\bany )(?<!\bof )(?<!\bour )(?:"
    + "|".join(
        [*_AUXILIARIES.split(), *_HARMLESS_VERBS.split(), *map(_third_person, _VERBS), "cap", "kept", "held"]
    )
    + "|"
    + "|".join(f"{verb.removesuffix('e')}ed" for verb in _HARMLESS_VERBS.split() if verb != "close")
    + rf"|{_COMPARING_VERB}(?:s|es|e?d)?(?<!ing)(?<!ance)"
    + "".join(rf"|(?<=\b{subject} )(?:returns|gains|profits)" for subject in _STRATEGY_NOUNS.split())
    + r"|(?<=\bwe )\w+)(?![\w-])"
)


def verb_start(text: str) -> int | None:
    """Return the position of the main verb, or None if the text has no known verb."""
    verb = re.search(words.MODAL, text) or re.search(_FINITE_VERB, text)
    return verb.start() if verb else None


def stands_alone(clause: str) -> bool:
    """Return whether the clause makes sense by itself. "And beat the market" depends on what came before."""
    position = verb_start(clause)
    if position is None:
        return False
    has_subject = bool(clause[:position].strip())
    verb = clause[position:].split()[0]
    return has_subject or verb in _AUXILIARIES.split() or verb.endswith(("s", "ed"))


def predicate_start(clause: str) -> int:
    """Return the position at which to start parsing a clause, which is usually just after its subject.

    In "a 3% stop holds the drawdown below 12%", skipping the subject keeps 3% from being taken for a bound.
    The position is 0 if the subject matters to the claim, because it has, say, a metric or a negation.
    """
    position = verb_start(clause) or 0
    return 0 if _CLAIM_RELEVANT_WORD.search(clause, 0, position) else position


def is_certain(clause: str) -> bool:
    """Return whether the clause is about this strategy, and has unknown words only in its subject."""
    clause = _simplify(clause)
    keyword = _KEYWORD.search(clause, predicate_start(clause))
    keyword_start = keyword.start() if keyword else len(clause)
    unknown_words = _unknown_words(clause)
    if any(word.start() >= keyword_start for word in unknown_words):
        return False
    # The unknown words are in the subject only if a verb comes between them and the first keyword.
    verb = re.compile(_FINITE_VERB).search(clause, unknown_words[-1].end() if unknown_words else 0)
    if verb is None or verb.start() > keyword_start:
        return not unknown_words
    return not _OTHER_SUBJECT.search(clause, 0, verb.start())


def has_only_known_words(text: str) -> bool:
    return not _unknown_words(_PERIOD.sub(" ", text))


def narrows(part: str) -> bool:
    """Return whether a part of a sentence restricts the claim, as "in bear markets" does.

    "Over the test period" is no restriction, because all its words are harmless.
    """
    return bool(_RESTRICTION_START.match(part)) and not has_only_known_words(part)


def _simplify(clause: str) -> str:
    """Remove or shorten phrases whose wording cannot change the claim, such as the strategy's name."""

    def shorten_subject(subject: re.Match[str]) -> str:
        is_only_a_name = not _OTHER_SUBJECT.search(subject[0]) and verb_start(subject[1]) is None
        return "it" if is_only_a_name else subject[0]

    def shorten_method(method: re.Match[str]) -> str:
        return method[0] if _CLAIM_RELEVANT_WORD.search(method[1]) else "aims to "

    clause = _ENDORSEMENT.sub("", _PERIOD.sub(" ", clause))
    return _METHOD_PHRASE.sub(shorten_method, _NAMED_STRATEGY.sub(shorten_subject, clause))


def _unknown_words(text: str) -> list[re.Match[str]]:
    for pattern in (_KEYWORD, words.NEGATION, words.FIGURE):
        text = words.blank_out(pattern, text)
    return [word for word in _TOKEN.finditer(text) if word[0] not in _KNOWN_WORDS and len(word[0]) > 1]
