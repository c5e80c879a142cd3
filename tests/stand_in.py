"""Calls the stand-in for yfinance in the test's own process."""

import yfinance

from backcheck.engine._serving import Serving
from backcheck.guest.script.job import Interruption, Job, Requests, Variation
from backcheck.guest.sources._yfinance import Yahoo


def served(call, market, version=yfinance.__version__, code=""):
    """Call the stand-in as the harness does: again, whenever it asks for prices. Return the remarks too."""
    job = Job(code=code, name="script.py", modules={}, inputs=[])
    serving = Serving(job, market, None)
    while True:
        requests = Requests()
        try:
            stand_in = Yahoo(job, Variation(seconds=1), requests, version).modules()["yfinance"]
            return call(stand_in), list(requests.remarks)
        except Interruption:
            serving.serve(requests.wanted)
