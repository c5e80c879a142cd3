"""Gathers the tuned (faster) Cerebro, feed and brokers. Importing this module does not patch Backtrader."""

from functools import partial

from backcheck.guest.backtrader._cerebro import Parts
from backcheck.guest.backtrader.tuned._broker import TunedBroker, TunedRecordingBroker
from backcheck.guest.backtrader.tuned._feed import array_feed
from backcheck.guest.backtrader.tuned._loop import TunedCerebro

# The default observers cost time on every bar and change no fill.
TUNED = Parts(partial(TunedCerebro, stdstats=False), array_feed, TunedBroker, TunedRecordingBroker)
