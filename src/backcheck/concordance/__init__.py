"""FIDES's protocol: whether a strategy's prose, code and results agree."""

from backcheck.concordance._baselines import BASELINES
from backcheck.concordance._measure import measure
from backcheck.concordance._prompts import DELIVERIES, SEED, TEMPERATURE, Delivery, prompts
from backcheck.concordance._results import ConcordanceResult, Measurement
from backcheck.concordance._tasks import Asset, load_assets

__all__ = [
    "BASELINES",
    "DELIVERIES",
    "SEED",
    "TEMPERATURE",
    "Asset",
    "ConcordanceResult",
    "Delivery",
    "Measurement",
    "load_assets",
    "measure",
    "prompts",
]
