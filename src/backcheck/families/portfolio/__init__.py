"""From a fund's rule book to a Backtrader strategy over several stocks, graded exactly by its fills."""

from backcheck.families.portfolio._answer_key import PortfolioTask
from backcheck.families.portfolio._family import PORTFOLIO
from backcheck.families.portfolio._figures import FIGURES, FigureName
from backcheck.families.portfolio._questions import PortfolioSetup, draw_question

__all__ = ["FIGURES", "PORTFOLIO", "FigureName", "PortfolioSetup", "PortfolioTask", "draw_question"]
