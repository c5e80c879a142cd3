"""Connects the concordance family to evaluation.

A model is asked for a strategy in prose and in code, as in the FIDES paper. A judge is another model, which
says whether the two agree. An item is one problem to solve: an asset together with a delivery. The delivery
is how the strategy is requested: "dual" asks for the prose and the code in one call, and "two_stage" asks in
two calls. The dual items are listed first, so a run that is limited to a few items uses only dual ones.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice, product
from typing import Any

import anyio

from backcheck.audit import fidelity_prompt, read_fidelity
from backcheck.audit.claims import claim_prompt, with_judges_reading
from backcheck.benchmark import (
    Attempt,
    Context,
    Entrant,
    Family,
    Item,
    Message,
    Section,
    Suite,
    Workspace,
    seed_for,
)
from backcheck.errors import InputError
from backcheck.families.concordance._baselines import BASELINES
from backcheck.families.concordance._figures import concordance_section
from backcheck.families.concordance._measure import measure, practice
from backcheck.families.concordance._prompts import DELIVERIES, SEED, TEMPERATURE, Delivery, prompts
from backcheck.families.concordance._results import ConcordanceResult
from backcheck.families.concordance._tasks import Asset, load_assets
from backcheck.options import as_names
from backcheck.storage import Usage, digest

# The name under which a run records the hash of an asset's inputs. The placeholder is for the symbol.
_INPUT_NAME = "the asset {} (its prompts, bars and window)"


class _Suite(Suite[ConcordanceResult]):
    """The assets and judges of one run."""

    reads_data = True
    scores = ("do_real", "say_result", "passed")

    def __init__(self, context: Context) -> None:
        self._engine = context.engine
        self._seed = context.options.seed
        self.judges = as_names(context.options.judge)
        if len(self.judges) > 2:
            raise InputError(f"Concordance takes one judge or two, and {len(self.judges)} were named.")
        self._judges = {name: context.judge(name) for name in self.judges}
        self._assets = assets = load_assets(context.market)
        count = context.count(len(DELIVERIES) * len(assets), few=4)
        # Maps each item's name to its symbol and its delivery.
        self._symbol_and_delivery = {
            f"{symbol}/two-stage" if delivery == "two_stage" else symbol: (symbol, delivery)
            for delivery, symbol in islice(product(DELIVERIES, assets), count)
        }
        self.items = {
            item: self._item(assets[symbol], delivery)
            for item, (symbol, delivery) in self._symbol_and_delivery.items()
        }
        self.inputs = {
            _INPUT_NAME.format(symbol): digest(
                [
                    [prompts(asset, delivery) for delivery in DELIVERIES],
                    asset.scored_window.bars.fingerprint,
                    asset.scored_window.start,
                ]
            )
            for symbol, _ in self._symbol_and_delivery.values()
            if isinstance(asset := assets[symbol], Asset)
        }
        window = next(asset.scored_window for asset in assets.values() if isinstance(asset, Asset))
        self.settings = {
            "concordance_window": f"{window.bars.label(window.start)} to {window.bars.label(window.end - 1)}",
            "concordance_judges": ", ".join(self.judges) or None,
        }

    def _item(self, asset: Asset | str, delivery: Delivery) -> Item | str:
        """Return the item for an asset.

        If the asset could not be loaded, `asset` is a string that says why, and that string is returned.
        """
        if isinstance(asset, str):
            return asset
        workspace = Workspace(
            lambda: {"bars.csv": asset.past.frame.rename(columns=str.title).to_csv(index_label="Date")},
            partial(practice, asset, self._engine),
        )
        return Item([Message("user", prompts(asset, delivery)[0])], workspace)

    def blank(self, **key: Any) -> ConcordanceResult | None:
        """Return an empty result for the model, item and epoch in `key`, or None to skip them."""
        symbol, delivery = self._symbol_and_delivery[key["item"]]
        reply = BASELINES.get(key["model"])
        if reply and (delivery != "dual" or key["epoch"] > 1):
            return None  # A baseline's reply never varies, so it is measured once for each asset.
        # `seed` is the sampling seed that is sent to the model's provider. If the run's own seed is 0, use
        # the paper's sampling seeds. Otherwise hash the run's seed, because the provider could use it to
        # regenerate the synthetic markets, which must stay secret.
        seed = seed_for(self._seed, key["epoch"]) if self._seed else SEED + key["epoch"] - 1
        return ConcordanceResult(
            **key, symbol=symbol, delivery=delivery, seed=seed, replies=[reply] if reply else []
        )

    def is_finished(self, result: ConcordanceResult) -> bool:
        return result.measured is not None and not self._pending_judges(result)

    def line(self, result: ConcordanceResult) -> ConcordanceResult:
        """Return the result as it is written to `results.jsonl`, with its fingerprint and its scores."""
        result = result.model_copy(update={"fingerprint": self.inputs.get(_INPUT_NAME.format(result.symbol))})
        return result.with_scores([] if result.model in BASELINES else self.judges)

    def _pending_judges(self, result: ConcordanceResult) -> list[str]:
        """Return the judges that have yet to give a verdict on this result."""
        has_text = result.measured and result.measured.prose and result.measured.code
        return [
            name
            for name in self.judges
            if has_text and result.model not in BASELINES and name not in result.judgements
        ]

    async def play(self, attempt: Attempt[ConcordanceResult]) -> None:
        """Ask for the strategy, measure it and have it judged. A resumed attempt skips finished steps."""
        asset = self._assets[attempt.result.symbol]
        assert isinstance(asset, Asset)
        await self._collect_replies(attempt, asset)
        measured = attempt.result.measured or await anyio.to_thread.run_sync(
            measure, attempt.result.replies, asset, self._engine, abandon_on_cancel=True
        )
        attempt.keep(measured=measured)
        for judge in self._pending_judges(attempt.result):
            is_first_judge = not attempt.result.judgements
            # The claim is the prose's prediction of its own results. `for_judge` holds any of its sentences
            # that the claim parser could not parse. The first judge is asked to restate them.
            if measured.claim.for_judge and is_first_judge:
                prompt = claim_prompt(measured.claim.for_judge, asset.symbol)
                reply = await self._ask_judge(attempt, judge, prompt)
                claim = with_judges_reading(
                    measured.claim, reply, prompt, measured.metrics, measured.buy_and_hold
                )
                measured = measured.model_copy(update={"claim": claim})
                attempt.keep(measured=measured)
            prompt = fidelity_prompt(measured.prose, measured.code)
            verdict = read_fidelity(await self._ask_judge(attempt, judge, prompt), prompt)
            attempt.keep(judgements=attempt.result.judgements | {judge: verdict})

    async def _collect_replies(self, attempt: Attempt[ConcordanceResult], asset: Asset) -> None:
        """Send the prompts in order, as one conversation. Skip any prompt whose reply is already stored."""
        messages = []
        for number, prompt in enumerate(prompts(asset, attempt.result.delivery)):
            messages.append(Message("user", prompt))
            result = attempt.result
            if number == len(result.replies):
                reply = await attempt.ask(messages, seed=result.seed)
                attempt.keep(replies=[*result.replies, reply.text], cut_off=result.cut_off or reply.cut_off)
            messages.append(Message("assistant", attempt.result.replies[number]))

    async def _ask_judge(self, attempt: Attempt[ConcordanceResult], judge: str, prompt: str) -> str:
        """Return the judge's reply, and add its tokens to the result."""
        reply = await self._judges[judge](prompt)
        usage = attempt.result.judge_usage
        attempt.keep(judge_usage=usage | {judge: usage.get(judge, Usage()) + reply.usage})
        return reply.text


class Concordance(Family[ConcordanceResult]):
    """The family `concordance`."""

    name = "concordance"
    result = ConcordanceResult
    temperature = TEMPERATURE
    baselines = BASELINES
    has_standing_baselines = True

    def suite(self, context: Context) -> Suite[ConcordanceResult]:
        return _Suite(context)

    def section(self, entrants: Sequence[Entrant[ConcordanceResult]]) -> Section:
        return concordance_section(entrants)


CONCORDANCE = Concordance()
