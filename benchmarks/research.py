"""Research tasks: what the baselines earn, what can be told without research, and the cost of a task."""

import argparse
import time
from collections import defaultdict

import numpy as np
import pandas as pd
import psutil
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from backcheck.engine import Engine
from backcheck.families import research
from backcheck.families.research._grammar import search_size
from backcheck.families.research._portfolio import MARKETS, market_columns
from backcheck.families.research._world import cached_world, load_world
from backcheck.families.research.answers._fitting import FIT_DAYS, split_markets

FIELDS = ["reward", "share", "true_sharpe", "claimed_sharpe", "discoveries", "false_discoveries"]


def keys(count, seed):
    return (research.generate_key(seed, index, index % len(research.LEVELS) + 1) for index in range(count))


def baselines(options):
    names, rows = options.names or [*research.NAIVE_BASELINES, "informed"], []
    with Engine() as engine:
        for key in keys(options.count, options.seed):
            for name in names:
                reply = research.informed_solution(key) if name == "informed" else research.BASELINES[name]
                verdict = research.grade(key, reply, engine)
                rows.append({"name": name, "level": key.level} | verdict.model_dump(include=set(FIELDS)))
    table = pd.DataFrame(rows).astype(dict.fromkeys(FIELDS, float))
    for column in ("reward", "share"):
        print(table.pivot_table(column, "name", "level", margins=True, sort=False).round(3), column, "\n")
    print(table.groupby("name", sort=False)[["true_sharpe", "claimed_sharpe"]].mean().round(2), "\n")
    print(table.groupby("name", sort=False)[["discoveries", "false_discoveries"]].sum())


def strength(options):
    """The t-statistic that each edge shows in the bars, against a 5% Bonferroni bound for the search."""
    shown, best = defaultdict(list), defaultdict(list)
    for key in keys(options.count, options.seed):
        best[key.level].append(key.best_sharpe)
        for market, data in zip(key.markets, split_markets(load_world(key).shown), strict=True):
            for effect in (each for each in market.effects if each.role == "edge"):
                shown[key.level].append(abs(data.regress([data.signals.signal(effect.form)], FIT_DAYS)[1][0]))
    for level, values in shown.items():
        forms = search_size(research.LEVELS[level])
        bound = norm.isf(0.025 / forms)
        print(
            f"level {level}: {forms:.1e} forms, bound {bound:.1f}; {len(values)} edges, median t "
            f"{np.median(values):.1f}, {np.mean(np.array(values) > bound):.0%} above the bound; "
            f"mean best Sharpe {np.mean(best[level]):.1f}"
        )


def summary(bars):
    close, volume = bars["Close"], np.log(bars["Volume"])
    returns = close.pct_change().iloc[1:]
    by_stock = [
        returns.mean(),
        returns.std(),
        returns.skew(),
        returns.kurt(),
        returns.corr().mean(),
        returns.corrwith(returns.shift()),
        returns.abs().corrwith(returns.abs().shift()),
        np.log(close.iloc[-1]),
        (close / close.cummax()).min(),
        (bars["Open"] / close.shift()).std(),
        (bars["High"] / bars["Low"]).mean(),
        volume.mean(),
        volume.std(),
    ]
    return [figure for each in by_stock for figure in (each.mean(), abs(each.mean()), each.std())]


def described(key):
    """For each market: whether it has an edge; its statistics, the files' sizes and the text's."""
    sizes = [len(text) for text in (*research.public_files(key).values(), research.task_text(key.level))]
    markets = [
        {field: frame.iloc[:, market_columns(at)] for field, frame in load_world(key).shown.items()}
        for at in range(len(MARKETS))
    ]
    return [(key.markets[at].has_edge, [*summary(bars), *sizes, at]) for at, bars in enumerate(markets)]


def leak(options):
    classify([market for key in keys(options.count, options.seed) for market in described(key)])


def classify(markets):
    labels, rows = zip(*markets, strict=True)
    tasks = np.arange(len(rows)) // len(MARKETS)
    error = np.sqrt(len(labels) / (12 * sum(labels) * (len(labels) - sum(labels))))
    print(f"{len(labels)} markets, {sum(labels)} with an edge; chance gives 0.5 +- {1.96 * error:.3f}")
    for name, model in {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(C=0.1)),
        "random forest": RandomForestClassifier(300, min_samples_leaf=5, random_state=0),
    }.items():
        odds = cross_val_predict(
            model, np.array(rows), np.array(labels), groups=tasks, cv=GroupKFold(5), method="predict_proba"
        )
        print(f"{name}: AUC {roc_auc_score(labels, odds[:, 1]):.3f}")


def cpu_seconds():
    """Of this process, the sandbox's workers and the runs that they have forked."""
    time.sleep(0.2)  # A run's time passes to its worker once it has been torn down.
    return time.process_time() + sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children())


def speed(options):
    seconds = defaultdict(list)

    def timed(step, function, *arguments):
        cached_world.cache_clear()
        start, result = cpu_seconds(), function(*arguments)
        seconds[step].append(cpu_seconds() - start)
        return result

    with Engine() as engine:
        research.grade(research.generate_key(0, 0, 1), research.NAIVE_BASELINES["flat"], engine)
        for index in range(options.count):
            key = timed("key", research.generate_key, options.seed, index, index % len(research.LEVELS) + 1)
            timed("files", research.public_files, key)
            timed("grade", research.grade, key, research.NAIVE_BASELINES["hold"], engine)
    seconds["key and files"] = np.add(seconds["key"], seconds["files"])
    for step, values in seconds.items():
        print(f"{step}: mean {np.mean(values):.2f} and at most {max(values):.2f} CPU-seconds")


def main():
    measures = {each.__name__: each for each in (baselines, strength, leak, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument(
        "names", nargs="*", help="baselines; by default the informed and those without research"
    )
    parser.add_argument("--count", type=int, default=100, help="tasks, spread evenly over the levels")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    measures[options.measure](options)


if __name__ == "__main__":
    main()
