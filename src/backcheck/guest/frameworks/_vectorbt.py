"""Records each vectorbt `Portfolio` that a script builds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from backcheck.guest.frameworks._runs import Runs, Trading, after
from backcheck.guest.script._dates import as_times
from backcheck.guest.script._series import Series
from backcheck.guest.script.reference import Part, Reference


def watch(vbt: Any, runs: Runs) -> None:
    @after(vbt.Portfolio, "__init__")
    def record_run(_: None, portfolio: Any, *__: Any, **___: Any) -> None:
        runs.add("vectorbt", partial(_series, portfolio), portfolio)


def _series(portfolio: Any, run: Reference) -> Iterator[Series]:
    """Yield the equity curve of each column, or of each group of columns that share their cash."""
    wrapper = portfolio.wrapper
    values = np.asarray(portfolio.value(), float).reshape(len(wrapper.index), -1)
    group_of_column, group_labels = wrapper.grouper.get_groups_and_columns()
    initial_cash = np.broadcast_to(np.asarray(portfolio.init_cash, float).reshape(-1), len(group_labels))
    times = as_times(wrapper.index)

    def details(group: int) -> dict[str, Any]:
        """Return the group's orders and fills. vectorbt records only orders that were filled."""
        trading = Trading(has_broker=False)
        has_many_assets = (group_of_column == group).sum() > 1
        orders = portfolio.order_records
        for order in orders[group_of_column[orders["col"]] == group]:
            symbol = str(wrapper.columns[order["col"]])[:40] if has_many_assets else ""
            size = -order["size"] if order["side"] else order["size"]  # Side 1 is a sale.
            bar = int(order["idx"])
            trading.add_order(bar, symbol, "market", size, order["price"])
            trading.add_fill(bar, symbol, "market", size, order["price"], placed=bar, fee=order["fees"])
        return trading.report()

    for group, label in enumerate(group_labels):
        if 0 < initial_cash[group] < np.inf:
            reference = run.extended(Part("column", str(label)[:200])) if len(group_labels) > 1 else run
            yield Series(
                reference,
                values[:, group],
                lambda: times,
                start=initial_cash[group],
                details=partial(details, group),
                label=reference.path[-1].text if reference.path else "",
            )
