"""The scoring weights that decide which of a script's printed figures is its headline.

A figure is a number that the script printed. Its score is the sum of the weights that apply, and the result
with the highest score is the headline. The weights order the results, and never decide what is a result. They
were tuned by hand on scripts whose equity curve is known.
"""

from backcheck.guest.script.survey import Role

SCORE_BY_ROLE: dict[Role, float] = {
    "return": 4.0,  # The total return is the main result of most backtests.
    "value": 3.0,  # A final account value is weaker evidence, because other balances have similar labels.
    "unknown": 3.0,  # A figure with no known label must have enough digits to make chance unlikely.
    "other": 2.2,  # Its label suggests another statistic, but may hold a strategy's name, such as "low vol".
    "annual": 2.0,  # An annual return is matched loosely, because scripts count years in several ways.
    "sharpe": 1.5,  # A Sharpe ratio has few digits, and does not change with leverage.
}
"""The score for reproducing a figure. A figure's role is the kind of number that its label suggests."""

ENOUGH_DIGITS = 3  # A figure with this many digits seldom matches by chance.
MISSING_DIGIT = -0.6  # Added for each digit that a figure has fewer than ENOUGH_DIGITS.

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
# A figure with a headline score of at most this is secondary, as a benchmark's return is. The audit does not
# mind if no series reproduces a secondary figure.
MAX_SECONDARY_HEADLINE_SCORE = -1.0
