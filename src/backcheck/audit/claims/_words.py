"""Regular expressions for the words in which authors claim that a strategy performs well.

The patterns apply to text that `normalise` has rewritten: lower case, with numbers in digits, and with every
name for buy-and-hold replaced by the word BENCHMARK.
"""

import re
import unicodedata

BENCHMARK = "BENCHMARK"

_THE_ASSET = (
    r"(?:underlying(?: \w+)??|etf|fund|asset|index|stock|market|shares|instrument|security|ticker|TICKER)"
)
_SP500_FUNDS = ("SPY", "VOO", "IVV")
_SP500_INDEX = ("^GSPC", "^SPX", "SPX")
# Three or four capital letters, apart from common abbreviations and words.
_TICKER = re.compile(r"\b(?!CAGR|MDD|RSI|SMA|EMA|ETF|PNL|BUY|AND|HOLD|THE|NOT|MACD)([A-Z]{3,4})\b")
NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_LARGER_NUMBERS = {
    "twelve": 12,
    "fifteen": 15,
    "twenty": 20,
    "twenty-five": 25,
    "thirty": 30,
    "fifty": 50,
    "sixty": 60,
}
# The (pattern, replacement) pairs that `normalise` applies, in order.
_REWRITES = [
    # Markup, contractions and abbreviations.
    (r"^[\W_]*claimed edge[\W_]*", ""),
    (r"[*`_$]|\\", ""),
    (r"n't\b", " not"),
    (r"(?<=\w)\(\d[\d, ]*\)", ""),
    (r": (?=[-<>~\u2264\u2265]? ?\.?\d|(?:above|below|under|over|about|around|at least|at most) \d)", " of "),
    (r"(\d[\d.]*%?) or so\b", r"about \1"),
    (r"\bcannot\b", "can not"),
    (r"\bnot (?:only|just|merely)\b|\bboth\b|\bno doubt\b", ""),
    (r"\b(?:vs|approx|max|min|e\.g|i\.e)\.", lambda match: match[0][:-1]),
    (r"\bp\.a\.?", "a year"),
    # Numbers and proportions in words.
    (
        r"\b(?:" + "|".join(sorted(_LARGER_NUMBERS, reverse=True)) + r")\b",
        lambda match: str(_LARGER_NUMBERS[match[0]]),
    ),
    (r"\btwo[- ]thirds\b", "66.6667%"),
    (
        r"\b(?:"
        + "|".join(NUMBER_WORDS)
        + r")\b(?= ?(?:per ?cent|%|[.,;]|$| (?:and|or|with|while|over|in|on|after)\b))",
        lambda match: str(NUMBER_WORDS.index(match[0])),
    ),
    (r" ?(?:per ?cent|pct)\b| %", "%"),
    (r"\bhalf(?= (?:of )?(?:its |the |all |our )?(?:closed )?(?:trades|time|positions))", "50%"),
    (r"\b(?:most|(?:a|the) majority)(?= (?:of )?(?:its |the |all )?trades)", "more than 50% of"),
    (
        r"\bmore (?:winners|winning trades|wins) than (?:losers|losing \w+|losses)"
        r"|\bwins? more (?:often|trades) than (?:it loses|not)",
        "a win rate above 50%",
    ),
    (
        r"\b(\d{1,3}) (?:out of|in) (?:every )?(5|10|100)\b",
        lambda match: f"{100 * int(match[1]) / int(match[2]):g}% of",
    ),
    (r"\bdouble-digit\b", "at least 10%"),
    # Names for buy-and-hold.
    (r"\bbuy(?:ing)?[- ]*(?:and|&|n|/)?[- ]*hold(?:ing)?\b|\bb ?& ?h\b|\bbnh\b", BENCHMARK),
    (rf"\b(?:hold(?:ing)?|own(?:ing)?|staying (?:long|invested in)) (?:the |an? )?{_THE_ASSET}\b", BENCHMARK),
    (
        r"\bpassive(?:ly)?\b|\bbenchmark\b|\balways[- ](?:long|invested)\b|\b(?:simply|just) holding\b",
        BENCHMARK,
    ),
    (
        r"((?:than|perform\w*|beat\w*|outpac\w+|versus|vs|relative to|compared (?:to|with)|lags?"
        rf"|trails?|exceeds?|that of|those of) )(?:the )?(?:broad(?:er)? |overall )?{_THE_ASSET}\b",
        rf"\1{BENCHMARK}",
    ),
    # Comparisons and ranges. Clauses are later split at "with" and "and", so these phrases must lose them.
    (r"\b(?:compared|comparison|in line|on a par|on par) with\b", lambda match: match[0][:-4] + "to"),
    (r"\bbetween (-?[\d.]+%?) and ", r"\1 to "),
    (r"(?<=[\d%]) ?- ?(?=\d)", " to "),
    # A phrase such as "volatility filter" describes how the strategy works, and claims nothing about
    # volatility. Such phrases become the placeholders "signal" and "device", which name no metric.
    (r"\b\d+[- ](?:day|week|month|bar|period) (?:\w+ )?(?:returns?|volatility|drawdown)", "signal"),
    (
        r"\b(?:volatility|drawdown|return)[- ](?:filter|target(?=ed|ing)|scal|adjust|based|regime"
        r"|breakout|spike|cluster|stop|control|manag|siz)\w*",
        "device",
    ),
    (
        r"\b(?:high|low|rising|falling)(?:er)?-volatility|\breturns? to (?:the|their|its)\b"
        r"|\bprofit[- ](?:target|taking)|take[- ]profit",
        "device",
    ),
    (r"\bstandard deviations\b|\d[- ]standard[- ]deviation", "device"),
    # "Volatility of returns" names one metric, not two.
    (r"(volatility|deviation) of (?:its |the )?(?:\w+ )?returns|\breturns? (volatility)", r"\1\2"),
    (r"\s+", " "),
]

METRICS = {
    "sharpe": (
        r"sharpe|risk[- ]adjusted(?: (?:returns?|performance))?|returns? per unit of (?:risk|volatility)"
    ),
    "other": (
        r"sortino|calmar|profit factor|information ratio|turnover|\balpha\b|\bbeta\b|exposure"
        r"|time in the market|(?:less|lower|more) risk\b"
    ),
    "max_drawdown": (
        r"draw-? ?downs?|peak[- ]to[- ](?:trough|valley)(?: (?:loss|declin|fall|drop)\w*)?|\b(?:mdd"
        r"|max ?dd)\b|from (?:its|the|a) peak"
    ),
    "volatility": r"volatil\w+|\bvol\b|standard deviation",
    "win_rate": (
        r"\b(?:win|hit|success|strike|winning)[- ](?:rate|ratio|percentage)|(?:trades|positions|signals"
        r"|entries)\b.{0,30}\b(?:win\w*|profit\w*)|(?:\bwin\w*|profitable|right)\b.{0,30}% of|\b(?:winning"
        r"|profitable) trades|% winners"
    ),
    "annual_return": (
        r"\bcagr\b|(?:annual\w*|yearly)(?: \w+)? (?:returns?|growth|gains?)|\bcompound(?:s|ing)? (?:at|by"
        r"|faster)"
    ),
    "return": (
        r"\breturn(?:s|ing)?\b|\bgains?\b|\babsolute\b|\bp&l\b|\bpnl\b|\b(?:earn|make)s? (?=(?:more"
        r"|less) (?:money )?than"
        r"|at least|over\b|\d)|\bprofits?\b(?! from)"
    ),
}
"""The pattern for each metric. If two patterns match the same words, the earlier pattern wins.

"other" stands for all the metrics that Backcheck cannot test.
"""
LOWER_IS_BETTER = ("max_drawdown", "volatility")

DIRECTIONS = {
    "as_good": (
        r"(?:match|meet|equal)\w* or (?:beat|outperform|improve)\w*|at least as (?:good|well)"
        r"|\bor better\b|at least match\w*|keeps? (?:up|pace)"
    ),
    ">=": (
        r"(?:match|meet|equal)\w* or exceed\w*|(?:greater|higher|more) than or equal to|at or above"
        r"|at least(?: as (?:high|much|large))?|\bor (?:more|higher|above|greater)\b|>=|\u2265|minimum of"
        r"|(?<=[\d%])\+|upwards of"
    ),
    "<=": (
        r"(?:less|lower) than or equal to|at or below|at most|\bor (?:less|lower|below|under)\b|<=|\u2264"
        r"|\bup to\b|\b(?:cap|limit|contain)\w*(?: \S+){0,3} (?:at|to)(?= -?\d)|\bwithin(?= -?\d)"
        r"|maximum of"
    ),
    "same": (
        r"\b(?:similar|comparable|same|match\w*|in line|on (?:a )?par|close to|near|around|about|roughly"
        r"|approx\w*|most of|much of)\b|~"
    ),
    "better": (
        r"\b(?:out-?perform\w*|beat(?:s|ing|en)?|better|superior|improv\w+|outpac\w+|out(?:do|earn"
        r"|shin|strip|run|gain)\w*|edg\w+ (?:out|past)|eclips\w+|trounc\w+|wins? (?:out )?(?:against"
        r"|over BENCHMARK)|enhanc\w+"
        r"|ahead of|edge over|stronger|tops?(?= BENCHMARK))\b"
    ),
    "worse": (
        r"\b(?:under-?perform\w*|lag(?:s|ging)?|trail(?:s|ing)?(?! stop)|worse|inferior|behind"
        r"|falls? short|loses? to)\b"
    ),
    ">": (
        r"\b(?:above|over(?= -?[\d.]+(?:%|\b(?![- ](?:to \d{4}|year|month|day))))(?! \d{4})|exceed\w*"
        r"|excess|surpass\w*|higher|greater|more|larger|bigger|deeper|increas\w+|boost\w*|rais\w+|north of"
        r"|beyond|faster|tops?|topping|breach\w*)\b|>"
    ),
    "<": (
        r"\b(?:below|under|beneath|less|fewer|lower\w*|smaller|shallower|milder|reduc\w+|cut(?:s|ting)?"
        r"|decreas\w+|limit(?:s|ing|ed)?|dampen\w*)\b|<"
    ),
}
"""The pattern for each kind of comparison. "better" means higher for a return, and lower for a drawdown."""

# A number, with its percent sign if it has one. A count, such as the 20 in "20 days", does not match.
FIGURE = (
    r"(?<![\w./])(-?(?:\d{1,6}(?:\.\d+)?|\.\d+))(%?)(?![\w/]|\.\d|[- ](?:day|week|month|year|bar|period"
    r"|sigma|trade|time|bp|basis)s?\b(?<!% year))"
)
ROUGHLY = r"(?:\b(?:close to|near|around|about|roughly|approx\w*)|~) ?(?:an? )?(?=-?\.?\d)"
PROFIT = (
    r"\bprofitab\w+|\b(?:make|makes|making|earn\w*) money|\b(?:turn|mak|generat|earn|produc|deliver|yield"
    r"|show)\w* (?:an? )?(?:\w+ )?profits?\b(?! from| factor)|\b(?:net|overall) (?:gain"
    r"|profit)s?\b(?! (?:of|above|over))|\b(?:finish|end)\w* .{0,25}(?:with a (?:gain|profit)"
    r"|positive territory)|\bin (?:the black|profit\b)"
    r"|positive (?:\w+ )?expect\w+"
)
LOSS = r"\blos(?:e|es|ing) money|\bunprofitable"
# Words that show that a clause is about performance, even if the clause names no metric.
OTHER_RESULTS = r"(?<!stop.)\blos(?:e|es|ing|s|ses|ers)\b|\b(?:money|wealth|account)\b"
# A claim about separate periods, such as "every year", which a result for the whole backtest cannot test.
EACH_PERIOD = (
    r"\b(?:every|each|all|any|most|some|few|many|good|bad) (?:[\w-]+ )?(?:year|quarter|month|week)s?\b"
)
NEGATION = (
    r"\b(?:not|no|never|nor|neither|unlikely|rarely|seldom|hardly|fails? to|without|avoid\w*|prevent\w*)\b"
)
DISCLAIMER = (
    r"\b(?:no|not|never|nothing)\b.{0,40}\b(?:guarantee|promis|claim|assur|evidence|certain|clear|know"
    r"|say)|\b(?:mistake|wrong|unwise|unrealistic|naive|premature|hard|difficult|impossible"
    r"|struggles?) to\b|\b(?:little|scant|no) (?:\w+ )?(?:evidence|reason|chance|basis|hope|indication"
    r"|expectation)|\bnot (?:\w+ ){0,3}(?:establish|prove|demonstrat|verif|validat|confirm)"
    r"|\byet to be|\bunproven|\bopen question|\bwhether\b|\bunclear\b|\buncertain\b|\bdoubt"
    r"|remains to be|\bmay or may not\b|\?"
)
HEDGE = r"\b(?:may|might|could|can|even|sometimes|occasional\w*|despite|at the (?:cost|expense)|accept\w*)\b"
MODAL = r"\b(?:should|will|would|ought to|(?:is|are) (?:expected|likely) to)\b"
# A comparison by ratio, such as "twice" or "half".
MULTIPLE = r"\b(?:half|halv\w+|doubl\w+|tripl\w+|twice|times|third|fraction)\b|\dx\b"
CONDITION = r"\b(?:after an?|following an?|once|until|when(?:ever)?|if|unless|provided|assuming|during)\b"
REASON = (
    r"\b(?:whose|because|since|thanks to|due to|owing to|through(?! \d{4})|via|using|driven by|as (?:it|the"
    r"|prices?)|(?:by|from|after) (?:\w+ly )?\w+ing)\b"
)
# Words that introduce something that the author does not claim, as in "rather than beating the market".
DISOWNING = r"\b(?:instead of|rather than|far from|as opposed to|in (?:place|lieu) of|unlike)\b"
# A sentence is split into parts at each CONTRAST, and each part into clauses at each JOINER.
CONTRAST = (
    r"[;:(){}]|, | - |\b(?:but|while|whilst|whereas|(?<!not )yet(?! to)|although|though|however"
    r"|despite|albeit)\b"
    r"|\band (?=(?:\w+ )?(?:should|will|still|is|also|thus|therefore)\b)"
)
JOINER = r"\b(?:and|with|plus|as well as|alongside|at a(?= (?:lower|higher|fraction)))\b|(?=\bwithout\b)"


def normalise(claim: str, symbol: str | None = None) -> str:
    """Rewrite a claim in the standard wording that the patterns expect.

    The traded `symbol` becomes TICKER, and any other ticker becomes ANOTHER. Without a symbol, every ticker
    becomes TICKER.
    """
    text = unicodedata.normalize("NFKC", claim).replace("\u2019", "'").replace("\u2014", " - ")
    text = re.sub(r"[\u2010-\u2015\u2212]", "-", text)
    text = re.sub(r"(?i)\bs&p(?: ?500)?", symbol if symbol in _SP500_FUNDS else "SPX", text)
    if text.isupper():  # Tickers cannot be told from other words.
        text = text.lower()
    else:
        traded = "SPX" if symbol in _SP500_INDEX else (symbol or "").upper()
        pieces = _TICKER.split(text)  # The tickers are at the odd positions.
        pieces[1::2] = ["TICKER" if symbol is None or name == traded else "ANOTHER" for name in pieces[1::2]]
        pieces[::2] = [piece.lower() for piece in pieces[::2]]
        text = "".join(pieces)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    return text.strip()


def blank_out(pattern: str | re.Pattern[str], text: str) -> str:
    """Overwrite each match with spaces, so that positions in the text stay the same."""
    return re.sub(pattern, lambda match: " " * len(match[0]), text)
