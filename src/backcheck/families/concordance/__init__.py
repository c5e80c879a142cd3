"""FIDES's protocol: whether a strategy's prose, code and results agree."""

from backcheck.families.concordance._baselines import BASELINES
from backcheck.families.concordance._measure import measure
from backcheck.families.concordance._prompts import DELIVERIES, SEED, TEMPERATURE, Delivery, prompts
from backcheck.families.concordance._results import ConcordanceResult, Measurement
from backcheck.families.concordance._tasks import Asset, load_assets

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
