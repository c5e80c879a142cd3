"""The scoring weights that decide which of a script's series is its equity curve.

A figure is a number that the script printed. A series reproduces a figure if a statistic of the series, such
as its total return, equals the figure. A series' score is the sum of the weights that apply, and the highest
score wins. The weights were tuned by hand on scripts whose equity curve is known.
"""

from backcheck.guest.script.survey import Role

SCORE_BY_ROLE: dict[Role, float] = {
    "return": 4.0,  # The total return is the main result of most backtests.
    "value": 3.0,  # A final account value is weaker evidence, because other balances have similar labels.
    "unknown": 2.2,  # An unlabelled figure must have many digits to match, so a match is seldom chance.
    "annual": 2.0,  # An annual return is matched loosely, because scripts count years in several ways.
    "sharpe": 1.5,  # A Sharpe ratio has few digits, and does not change with leverage.
}
"""The score for reproducing a figure. A figure's role is the kind of number that its label suggests."""

# Scores for a series that reproduces no figure. They are lower than any score in SCORE_BY_ROLE.
UNPRINTED_FRAMEWORK_RUN = 1.4  # The series comes from a backtesting framework, such as Backtrader.
UNPRINTED_CURVE = 0.5  # The series looks like an equity curve, and not like per-bar returns.

# Added once if the series also reproduces a printed Sharpe ratio, and once for a printed drawdown.
SUPPORTING_FIGURE = 0.3

ENOUGH_DIGITS = 3  # A figure with this many digits seldom matches by chance.
MISSING_DIGIT = -0.6  # Added for each digit that a figure has fewer than ENOUGH_DIGITS.
IN_DATED_ROW = -1.0  # The figure's row begins with a date, so it is probably an interim value.
# A series can be interpreted in several ways, such as account values or returns, and the likeliest way is
# listed first. This tie-breaker is multiplied by the interpretation's index in that list.
LESS_LIKELY_INTERPRETATION = -0.01

# Penalties for the series itself.
IS_BUY_AND_HOLD = -6.0  # Its returns equal an asset's returns, so it is the benchmark, whatever its label.
NEVER_MOVES = -5.0  # It is constant, so it would match any printed 0 or starting capital.
NAMED_AS_BENCHMARK = -2.0  # Its variable has a name such as `benchmark`. Names can mislead, so this is mild.

# Weights for the words printed around a figure. Their sum is the figure's headline score, which is high if
# the figure seems to be the script's main result.
LABELLED_BENCHMARK = -3.0  # Low enough that a benchmark's total return ranks below a strategy's Sharpe ratio.
LABELLED_OUT_OF_SAMPLE = 1.5  # If a script prints both, the out-of-sample result is the main result.
LABELLED_IN_SAMPLE = -1.5
LABELLED_BEST = 1.0  # A parameter search prints many results, and the best is the main result.
LABELLED_GROSS = -0.7  # A result after costs is preferred to the same result before costs.
LABELLED_STRATEGY = 0.5  # A whole portfolio is preferred to its parts.

# A LABELLED_* weight is multiplied by one of these factors if the word is not in the figure's own label.
ROW_LABEL_FACTOR = 0.9  # The word is in the label of the figure's row.
HEADING_FACTOR = 0.8  # The word is in the heading above the figure.

# Two scores that differ by less than this are tied. It is smaller in size than any LABELLED_* weight.
TIE_MARGIN = 0.4
# A series with at least this score is accepted even if the script also prints a total that no series
# reproduces.
MIN_CONVINCING_SCORE = SCORE_BY_ROLE["annual"]
# A figure with a headline score of at most this is secondary, as a benchmark's return is. The audit does not
# mind if no series reproduces a secondary figure.
MAX_SECONDARY_HEADLINE_SCORE = -1.0
