"""In the family `portfolio`, a model turns a fund's rule book into a Backtrader strategy."""

from backcheck.families.portfolio._family import PORTFOLIO, PortfolioKey, PortfolioTask

__all__ = ["PORTFOLIO", "PortfolioKey", "PortfolioTask"]
