"""Names the weights that rank a script's series, to find which is its equity curve.

A series' score is the sum of the weights that apply to it. A figure is a number that the script printed. The
order of the weights follows from the reasons given here. Their sizes were tuned by hand on labelled scripts.
"""

from backcheck.guest.script.survey import Role

FOR_ROLE: dict[Role, float] = {
    "return": 4.0,  # A total return is what a backtest is run for.
    "value": 3.0,  # A final value says the same, but any balance may be printed that way.
    "unknown": 2.2,  # An unlabelled number counts only if it has many digits, and then it is telling.
    "annual": 2.0,  # A yearly rate is matched loosely, since years are counted in several ways.
    "sharpe": 1.5,  # A Sharpe ratio has few digits, and is the same for a curve of any leverage.
}
"""The score for reproducing a printed figure, by the figure's role."""

UNPRINTED_FRAMEWORK_RUN = 1.4  # It is surely a backtest, but any printed figure is better evidence.
UNPRINTED_CURVE = 0.5  # A curve that starts at a round number beats returns that merely have a fitting name.
SUPPORTING_FIGURE = 0.3  # For each of a printed Sharpe ratio and a printed drawdown that agree as well.

ENOUGH_DIGITS = 3  # A figure with this many digits seldom agrees by chance.
MISSING_DIGIT = -0.6  # For each digit short of that.
IN_A_LOG = -1.0  # A row that begins with a date is a step on the way, not the outcome.
LESS_LIKELY_INTERPRETATION = -0.01  # For each likelier interpretation of the series. This only breaks ties.

ONLY_HOLDS = -6.0  # Buy-and-hold is the benchmark, even if it is printed under the best of labels.
NEVER_MOVES = -5.0  # A flat series reproduces every printed 0 and every printed starting capital.
NAMED_AS_BENCHMARK = -2.0  # A name is weaker evidence than the returns themselves.

# What the words around a figure say about whether it is the headline.
LABELLED_BENCHMARK = -3.0  # A benchmark's total return must rank below a strategy's Sharpe ratio.
LABELLED_OUT_OF_SAMPLE = 1.5  # Where a script reports both samples, the unseen one is its claim.
LABELLED_IN_SAMPLE = -1.5
LABELLED_BEST = 1.0  # A search prints many trials, and its winner is the claim.
LABELLED_GROSS = -0.7  # A net result is preferred to the same result before costs.
LABELLED_STRATEGY = 0.5  # A whole portfolio is preferred to its parts.
ROW_LABEL_FACTOR = 0.9  # Words count for less the further they stand from the figure.
HEADING_FACTOR = 0.8

TIE = 0.4  # Scores this close do not say which result is meant. It is less than the weight of any label.
# If the best match scores less than this, any printed total that no series reproduces leaves the result in
# doubt.
MIN_CONVINCING_SCORE = FOR_ROLE["annual"]
# A figure whose labels add up to this weight or less is a side result, and no series need reproduce it.
MAX_SIDE_FIGURE_PROMINENCE = -1.0
