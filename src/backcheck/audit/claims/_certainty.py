"""Whether a clause surely means what its keywords suggest.

Words can disown or narrow a claim in too many ways to list. So every word around the keywords must be one
that is known to leave their meaning alone, and only the subject is free.
"""

import re

from backcheck.audit.claims import _words as words

_AUXILIARIES = "should will would may might could can must shall ought is are was were has have had does do"
_ACHIEVING = """achieve allow appear attain be believe bring carry close come compound continue deliver end
    enable ensure exhibit expect experience fall fare finish generate get give go grow help hold incur intend
    anticipate keep land lead leave let lift lose maintain make manage mean offer post predict preserve
    produce provide prove reach realise realize remain run see seek settle show sit stay strive suffer sustain
    tend think try turn earn enjoy restrict constrain contain confine bound push drop dip rise climb
    boast display register"""
_ALSO_NOUNS = "aim attempt average cap claim design forecast hope project promise record result target yield"
_OUR_SUBJECT = """it this strategy rule rules system model approach setup signal portfolio method algorithm
    overlay filter crossover rotation version"""
_PLAIN = """a an the its our their these those that we i us one of to in on at by for than as out up down over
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
# The subject is somebody else, or the clause hangs on another.
_ALIEN_SUBJECT = re.compile(
    r"\b(?:that|which|who|where|how|why|others?|most|many|some|few|rivals?|competing|critics?|people|they"
    r"|previous\w*|earlier|original\w*|former\w*|initial\w*|says?|said|claim\w*|allege\w*|supposed\w*|pretend\w*"
    r"|imagin\w+|suppose|wish\w*|den(?:y|ies)|nobody|none|myth)\b"
)
_ENDORSED = re.compile(
    r"^ ?(?:only|(?:we|i) (?:claim|believe|expect|think|predict|anticipate|hypothesi[sz]e|find)"
    r"|it is (?:expected|likely|anticipated)"
    r"|(?:our|my|the) (?:hypothesis|thesis|claim|expectation|edge|idea) is)(?: that)?\b|\bso that\b"
)
_MEANS = re.compile(
    r"\b(?:exploit|use|capture|harvest|combine|leverage|ride|filter|buy|sell|follow|rotate|trade|time|employ"
    r"|scale|relie|applie)s (.{1,80}) to "
)
_NARROWING = re.compile(
    rf" ?(?:{words.CONDITION}|(?:only|except|in|on|for|over|under|before|outside|excluding|ignoring|or so"
    r"|(?:as|so) long as|at least|mostly|mainly|which is|according to)\b)"
)
_TOKEN = re.compile(r"[\w%&](?:[\w%&./-]*[\w%])?")
_PERIOD = re.compile(
    r"\b(?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* )?\d{4} (?:to|through) "
    r"(?:[a-z]+ )?\d{4}\b"
    r"|\bbetween [a-z]+ \d{4}|^ ?[a-z]+ \d{4}|\b\w+[- ]years?\b(?<!per year)|\b(?:full )?market cycles?"
    r"|\bdaily (?=(?:TICKER )?(?:data|bars))|\bbars\b|\bper (?:annum|year)\b|\bin order\b|'s\b"
)
_KEYWORD = re.compile(
    "|".join([*words.METRICS.values(), words.PROFIT, words.LOSS, words.BENCHMARK, *words.DIRECTIONS.values()])
)
_BEARS_ON_A_CLAIM = re.compile(
    "|".join([*words.METRICS.values(), words.BENCHMARK, words.NEGATION, r"trades|(?<!stop.)loss"])
)
_OURS = re.compile(rf"\b(?:this|the|our) ((?:[\w/-]+ ){{1,3}}?)(?:{'|'.join(_OUR_SUBJECT.split()[2:])})\b")


def _third_person(verb: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("ch", "sh", "o")) else "s")


def _forms(verb: str) -> set[str]:
    stems = {verb, verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb)}
    return {verb, _third_person(verb), *(stem + ending for stem in stems for ending in ("ed", "ing"))}


_VERBS = [*_ACHIEVING.split(), *_ALSO_NOUNS.split()]
_KNOWN = {
    *f"{_AUXILIARIES} {_OUR_SUBJECT} {_PLAIN}".split(),
    *(form for verb in _VERBS for form in _forms(verb)),
}
_COMPARING = (
    r"(?:beat|out-?[a-z]{2,}?|under-?perform|exceed|surpass|top|lag|trail|win|reduce|lower|cut|limit|improve)"
)
_FINITE = re.compile(
    r"(?<![\w-])(?<!\bto )(?<!\bthe )(?<!\bits )(?<!\ba )(?<!\ban )(?<!\bany )(?<!\bof )(?<!\bour )(?:"
    + "|".join(
        [*_AUXILIARIES.split(), *_ACHIEVING.split(), *map(_third_person, _VERBS), "cap", "kept", "held"]
    )
    + "|"
    + "|".join(f"{verb.removesuffix('e')}ed" for verb in _ACHIEVING.split() if verb != "close")
    + rf"|{_COMPARING}(?:s|es|e?d)?(?<!ing)(?<!ance)"
    + "".join(rf"|(?<=\b{subject} )(?:returns|gains|profits)" for subject in _OUR_SUBJECT.split())
    + r"|(?<=\bwe )\w+)(?![\w-])"
)


def verb_in(text: str) -> int | None:
    """Where its predicate starts, as far as known verbs show."""
    found = re.search(words.MODAL, text) or _FINITE.search(text)
    return found.start() if found else None


def stands_alone(clause: str) -> bool:
    """Otherwise it takes its sense from what comes before, as "and beat the market" does."""
    verb = verb_in(clause)
    if verb is None:
        return False
    word = clause[verb:].split()[0]
    return bool(clause[:verb].strip()) or word in _AUXILIARIES.split() or word.endswith(("s", "ed"))


def predicate_in(clause: str) -> int:
    """Where reading starts. In "a 3% stop holds the drawdown below 12%", the subject sets no bound."""
    verb = verb_in(clause) or 0
    return 0 if _BEARS_ON_A_CLAIM.search(clause, 0, verb) else verb


def is_certain(clause: str) -> bool:
    clause = _OURS.sub(
        lambda name: name[0] if _ALIEN_SUBJECT.search(name[0]) or verb_in(name[1]) is not None else "it",
        _ENDORSED.sub("", _PERIOD.sub(" ", clause)),
    )
    clause = _MEANS.sub(lambda means: means[0] if _BEARS_ON_A_CLAIM.search(means[1]) else "aims to ", clause)
    keyword = _KEYWORD.search(clause, predicate_in(clause))
    start = keyword.start() if keyword else len(clause)
    unknown = _unknown(clause)
    if any(each.start() >= start for each in unknown):
        return False
    verb = _FINITE.search(clause, unknown[-1].end() if unknown else 0)
    if unknown and not (verb and verb.start() <= start):
        return False
    return not (verb and verb.start() <= start and _ALIEN_SUBJECT.search(clause, 0, verb.start()))


def is_plain(text: str) -> bool:
    return not _unknown(_PERIOD.sub(" ", text))


def narrows(part: str) -> bool:
    """As "in bear markets" does to the rest of its sentence, and "over the test period" does not."""
    return bool(_NARROWING.match(part)) and not is_plain(part)


def _unknown(text: str) -> list[re.Match[str]]:
    for pattern in (_KEYWORD, words.NEGATION, words.FIGURE):
        text = re.sub(pattern, lambda found: " " * len(found[0]), text)
    return [each for each in _TOKEN.finditer(text) if each[0] not in _KNOWN and len(each[0]) > 1]
