"""This grammar draws rule books for a fund of several stocks. `grammar.PORTFOLIO_GRAMMAR` is its entry."""
