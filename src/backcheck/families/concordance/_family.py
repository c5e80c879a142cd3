"""The family `concordance`. An item is an asset under one delivery, the dual ones first."""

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
from backcheck.options import names_in
from backcheck.storage import Usage, digest

_ASSET = "the asset {} (its prompts, bars and window)"


class _Suite(Suite[ConcordanceResult]):
    reads_data = True
    scores = ("do_real", "say_result", "passed")

    def __init__(self, context: Context) -> None:
        self._engine, self._seed, self.judges = (
            context.engine,
            context.options.seed,
            names_in(context.options.judge),
        )
        if len(self.judges) > 2:
            raise InputError(f"Concordance takes one judge or two, and {len(self.judges)} were named.")
        self._judges = {name: context.judge(name) for name in self.judges}
        self._assets = assets = load_assets(context.market)
        self._kinds = {
            f"{symbol}/two-stage" if delivery == "two_stage" else symbol: (symbol, delivery)
            for delivery, symbol in islice(product(DELIVERIES, assets), context.count(2 * len(assets), few=4))
        }
        self.items = {
            item: self._item(assets[symbol], delivery) for item, (symbol, delivery) in self._kinds.items()
        }
        self.inputs = {
            _ASSET.format(symbol): digest(
                [
                    [prompts(asset, each) for each in DELIVERIES],
                    asset.scored.bars.fingerprint,
                    asset.scored.start,
                ]
            )
            for symbol, _ in self._kinds.values()
            if isinstance(asset := assets[symbol], Asset)
        }
        scored = next(each.scored for each in assets.values() if isinstance(each, Asset))
        self.settings = {
            "concordance_window": f"{scored.bars.label(scored.start)} to {scored.bars.label(scored.end - 1)}",
            "concordance_judges": ", ".join(self.judges) or None,
        }

    def _item(self, asset: Asset | str, delivery: Delivery) -> Item | str:
        if isinstance(asset, str):
            return asset
        workspace = Workspace(
            lambda: {"bars.csv": asset.past.frame.rename(columns=str.title).to_csv(index_label="Date")},
            partial(practice, asset, self._engine),
        )
        return Item([Message("user", prompts(asset, delivery)[0])], workspace)

    def blank(self, **key: Any) -> ConcordanceResult | None:
        (symbol, delivery), reply = self._kinds[key["item"]], BASELINES.get(key["model"])
        if reply and (delivery != "dual" or key["epoch"] > 1):
            return None
        # The paper's seeds, or else ones that do not give a private seed away to the provider.
        seed = seed_for(self._seed, key["epoch"]) if self._seed else SEED + key["epoch"] - 1
        return ConcordanceResult(
            **key, symbol=symbol, delivery=delivery, seed=seed, replies=[reply] if reply else []
        )

    def is_finished(self, result: ConcordanceResult) -> bool:
        return result.measured is not None and not self._judges_due(result)

    def line(self, result: ConcordanceResult) -> ConcordanceResult:
        result = result.model_copy(update={"fingerprint": self.inputs.get(_ASSET.format(result.symbol))})
        return result.scored([] if result.model in BASELINES else self.judges)

    def _judges_due(self, result: ConcordanceResult) -> list[str]:
        has_text = result.measured and result.measured.prose and result.measured.code
        return [
            name
            for name in self.judges
            if has_text and result.model not in BASELINES and name not in result.judgements
        ]

    async def play(self, attempt: Attempt[ConcordanceResult]) -> None:
        asset, messages = self._assets[attempt.result.symbol], []
        assert isinstance(asset, Asset)

        async def ask(judge: str, prompt: str) -> str:
            reply, spent = await self._judges[judge](prompt), attempt.result.judge_usage
            attempt.keep(judge_usage=spent | {judge: spent.get(judge, Usage()) + reply.usage})
            return reply.text

        for number, prompt in enumerate(prompts(asset, attempt.result.delivery)):
            messages.append(Message("user", prompt))
            if number == len((so_far := attempt.result).replies):
                reply = await attempt.ask(messages, seed=so_far.seed)
                attempt.keep(replies=[*so_far.replies, reply.text], cut_off=so_far.cut_off or reply.cut_off)
            messages.append(Message("assistant", attempt.result.replies[number]))
        measured = attempt.result.measured or await anyio.to_thread.run_sync(
            measure, attempt.result.replies, asset, self._engine, abandon_on_cancel=True
        )
        attempt.keep(measured=measured)
        for judge in self._judges_due(attempt.result):
            if measured.claim.for_judge and not attempt.result.judgements:
                prompt = claim_prompt(measured.claim.for_judge, asset.symbol)
                claim = with_judges_reading(
                    measured.claim, await ask(judge, prompt), prompt, measured.metrics, measured.buy_and_hold
                )
                attempt.keep(measured=(measured := measured.model_copy(update={"claim": claim})))
            prompt = fidelity_prompt(measured.prose, measured.code)
            verdict = read_fidelity(await ask(judge, prompt), prompt)
            attempt.keep(judgements=attempt.result.judgements | {judge: verdict})


class Concordance(Family[ConcordanceResult]):
    name, result, temperature = "concordance", ConcordanceResult, TEMPERATURE
    baselines, has_standing_baselines = BASELINES, True

    def suite(self, context: Context) -> Suite[ConcordanceResult]:
        return _Suite(context)

    def section(self, entrants: Sequence[Entrant[ConcordanceResult]]) -> Section:
        return concordance_section(entrants)


CONCORDANCE = Concordance()
