"""vectorbt."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from backcheck.guest.frameworks._runs import Runs, Trading, after
from backcheck.guest.script._dates import as_times
from backcheck.guest.script._series import Series


def watch(vbt: Any, runs: Runs) -> None:
    @after(vbt.Portfolio, "__init__")
    def _(_: None, portfolio: Any, *__: Any, **___: Any) -> None:
        runs.add(partial(_series, portfolio), portfolio)


def _series(portfolio: Any) -> Iterator[Series]:
    """One for each column, or for each group of columns."""
    wrapper = portfolio.wrapper
    values = np.asarray(portfolio.value(), float).reshape(len(wrapper.index), -1)
    groups, labels = wrapper.grouper.get_groups_and_columns()
    starts = np.broadcast_to(np.asarray(portfolio.init_cash, float).reshape(-1), len(labels))

    def trading(group: int) -> dict[str, Any]:
        records, record = portfolio.order_records, Trading(has_broker=False)
        for each in records[groups[records["col"]] == group]:
            symbol = str(wrapper.columns[each["col"]])[:40] if (groups == group).sum() > 1 else ""
            size = float(-each["size"] if each["side"] else each["size"])
            order = (int(each["idx"]), symbol, "market", size, float(each["price"]), None)
            record.orders.append(order)
            record.fills.append((*order, order[0], 0.0, 0.0, 0.0))
        return record.report()

    for group, label in enumerate(labels):
        if 0 < starts[group] < np.inf:
            name = f", column {label}" * (len(labels) > 1)
            yield Series(
                name,
                values[:, group],
                partial(as_times, wrapper.index),
                "vectorbt",
                starts[group],
                trading=partial(trading, group),
            )
