"""This module turns a rule set into clauses, one for each thing that a task must say.

Every voice writes from these clauses, so none can leave a rule out. A convention that agrees with the house
rules gets no clause, or gets one only now and then.
"""

from collections.abc import Iterator

from backcheck.grammars.single._conditions import Calendar, Condition, EarlierToday, Group, Recently, grouped
from backcheck.grammars.single._exits import Distance, Level
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, Value
from backcheck.grammars.single._model import Adding, EntryOrder, RuleSet, Sizing, TradingLimit
from backcheck.grammars.single.voices._calendar_phrases import calendar_phrase
from backcheck.grammars.single.voices._clause import SIDE_NAMES, Clause, clause, restates
from backcheck.grammars.single.voices._condition_phrases import say_condition
from backcheck.grammars.single.voices._exit_clauses import ProtectionClauses
from backcheck.grammars.single.voices._explanations import explanations
from backcheck.grammars.single.voices._price_phrases import Heading, anchored_price, level_price
from backcheck.grammars.single.voices._value_phrases import say_value
from backcheck.grammars.single.voices._words import Words, number

_USUAL_ORDER_LEVELS = {"limit": Level(CLOSE, CLOSE), "stop": Level(HIGH, LOW)}
# The chance that an entry's further conditions get a sentence of their own. It was chosen for variety.
_CHANCE_OF_SEPARATE_FILTER = 0.6


def clauses_of(rules: RuleSet, words: Words) -> list[Clause]:
    """Return the clauses that, with the house rules, settle every fill of `rules`."""
    clauses = []
    if words.has("market"):
        timeframe, style = words.say(f"timeframe_{rules.timeframe}"), words.say(f"style_{rules.style}")
        clauses.append(
            clause(words, "market", "market", timeframe=timeframe, code=rules.timeframe, style=style)
        )
    clauses += [*_entry_signals(rules, words), *_entry_handling(rules, words), *_exits(rules, words)]
    if rules.protection:
        clauses += ProtectionClauses(rules, rules.protection, words)
    if rules.limit:
        clauses.append(_trading_limit(rules.limit, words))
    clauses += _size(rules.sizing, words)
    if rules.adding:
        clauses.append(_adding(rules, rules.adding, words))
    if rules.states_first_bar or words.has("is_self_contained"):
        clauses.append(clause(words, "start", "start", first=str(rules.start), skipped=str(rules.start - 1)))
    clauses += [clause(words, "definitions", "definition", text=text) for text in explanations(rules, words)]
    return clauses


def _entry_signals(rules: RuleSet, words: Words) -> Iterator[Clause]:
    parts_by_side = {
        SIDE_NAMES[direction]: _trigger_first(side.entry) for direction, side in rules.sides.items()
    }
    said_once = _filters_said_once(list(parts_by_side.values()), words)
    for side, parts in parts_by_side.items():
        trigger, *filters = (part for part in parts if part not in said_once)
        prefers_two = isinstance(trigger, Group) or words.happens("filter", _CHANCE_OF_SEPARATE_FILTER)
        if filters and prefers_two and words.has("filter"):
            yield _signal(words, "entry", "entry", side, trigger)
            yield _signal(words, "entry", "filter", side, grouped("all", *filters))
        else:
            yield _signal(words, "entry", "entry", side, grouped("all", trigger, *filters))
    if shared := [part for part in said_once if not _calendar_rule(words, part)]:
        yield clause(words, "entry", "shared_filter", condition=say_condition(words, grouped("all", *shared)))
    yield from filter(None, (_calendar_rule(words, part) for part in said_once))


def _trigger_first(entry: Condition) -> list[Condition]:
    """Return the conditions that an entry needs, with those about earlier bars last."""
    parts = entry.parts if isinstance(entry, Group) and entry.kind == "all" else (entry,)
    return sorted(parts, key=lambda part: isinstance(part, Recently | EarlierToday))


def _filters_said_once(parts_by_side: list[list[Condition]], words: Words) -> list[Condition]:
    """Return the filters that get a rule of their own: calendar rules, and those that both sides share."""
    can_share = len(parts_by_side) == 2 and words.has("shared_filter")
    return [
        part
        for part in parts_by_side[0]
        if all(part in parts[1:] and part != parts[0] for parts in parts_by_side)
        and (can_share or _calendar_rule(words, part))
    ]


def _calendar_rule(words: Words, condition: Condition) -> Clause | None:
    """Return the condition as a rule on when entry signals count, if the voice can say it so."""
    if not isinstance(condition, Calendar):
        return None
    key, slots = calendar_phrase(words, condition)
    return clause(words, "entry", f"entries_{key}", **slots) if words.has(f"entries_{key}") else None


def _signal(words: Words, section: str, key: str, side: str, condition: Condition) -> Clause:
    verb = "leave" if section == "exit" else "enter"
    slots = {"direction": words.say(f"direction_{side}"), verb: words.say(f"{verb}_{side}")}
    return clause(words, section, key, condition=say_condition(words, condition), **slots)


def _entry_handling(rules: RuleSet, words: Words) -> Iterator[Clause]:
    if rules.order:
        yield from _entry_order(rules, rules.order, words)
    if rules.reverses:
        yield clause(words, "entry", "reversal")
    elif not rules.adding and restates(words, "one_position"):
        yield clause(words, "entry", "one_position")
    if rules.cooldown:
        yield clause(words, "entry", "cooldown", bars=words.bars(rules.cooldown))


def _entry_order(rules: RuleSet, order: EntryOrder, words: Words) -> Iterator[Clause]:
    level = order.level or _USUAL_ORDER_LEVELS[order.kind]
    distance = Distance(order.percent) if order.percent else None
    heading: Heading = "against" if order.kind == "limit" else "in_favour"
    price = level_price(words, rules.sides, level, distance, heading)
    yield clause(words, "entry", f"{order.kind}_entry", price=price)
    yield clause(words, "entry", "order_life", bars=words.bars(order.bars))
    if order.retries_at_once:
        yield clause(words, "entry", "retry")


def _exits(rules: RuleSet, words: Words) -> Iterator[Clause]:
    exits = {SIDE_NAMES[direction]: side.exit for direction, side in rules.sides.items() if side.exit}
    if len(exits) == 2 and exits["long"] == exits["short"]:
        exits = {"either": exits["long"]}
    for side, condition in exits.items():
        yield _signal(words, "exit", "exit", side, condition)
    if time_exit := rules.time_exit:
        yield clause(
            words, "exit", f"time_exit_from_{time_exit.counted_from}", bars=words.bars(time_exit.bars)
        )
    if rules.flat_at is not None:
        yield clause(words, "exit", "flat_at", time=words.time(rules.flat_at))


def _trading_limit(limit: TradingLimit, words: Words) -> Clause:
    amount = words.count(limit.amount) if limit.kind in ("entries", "losses") else words.percent(limit.amount)
    plural = "" if limit.amount == 1 else "s"
    return clause(words, "risk", f"limit_{limit.kind}", amount=amount, plural=plural)


def _size(sizing: Sizing, words: Words) -> Iterator[Clause]:
    if sizing.kind == "fixed":
        yield clause(words, "size", "size_fixed", shares=words.count(sizing.amount))
    else:
        is_rounding_said = sizing.rounding != "down" or restates(words, "rounding_down")
        yield clause(
            words,
            "size",
            f"size_{sizing.kind}",
            budget=_budget(sizing, words),
            atr=say_value(words, Value(sizing.atr)) if sizing.atr else "",
            rounding=words.say(f"rounding_{sizing.rounding}") if is_rounding_said else "",
        )
    if sizing.cap:
        yield clause(words, "size", "size_cap", budget=_part_of(words, sizing.cap, "value"))


def _budget(sizing: Sizing, words: Words) -> str:
    if sizing.base == "dollars":
        return words.dollars(sizing.amount)
    return _part_of(words, sizing.amount, sizing.base)


def _part_of(words: Words, percent: float, base: str) -> str:
    fraction = number(percent / 100)
    return words.say(
        "part_of", part=words.portion(percent), fraction=fraction, base=words.say(f"base_{base}")
    )


def _adding(rules: RuleSet, adding: Adding, words: Words) -> Clause:
    if adding.step:
        heading: Heading = "in_favour" if adding.when == "gain" else "against"
        price = anchored_price(words, rules.sides, words.say("latest_fill"), adding.step, heading)
        occasion = words.say("add_at_price", price=price)
    else:
        occasion = words.say("add_on_signal")
    plural = "" if adding.times == 1 else "s"
    return clause(words, "size", "adding", occasion=occasion, times=words.count(adding.times), plural=plural)
