"""Calls the stand-in for yfinance in the test's own process."""

from functools import partial

import yfinance

from backcheck.engine._answers import Answers
from backcheck.engine._project import Project
from backcheck.engine._serving import Serving
from backcheck.engine.http import Web
from backcheck.guest.script.job import Job, Requests
from backcheck.guest.sources._yfinance import Yahoo


def served(call, market, version=yfinance.__version__, code=""):
    """Call the stand-in as the harness does. Return the remarks too."""
    job = Job(code=code, name="script.py", modules={}, inputs=[])
    serving = Serving(job, market, Project())
    answers = Answers(serving, Project(), Web(serving, market, code, []))
    requests = Requests(job, partial(answers.reply, panel=None))
    stand_in = Yahoo(job, requests, version).modules()["yfinance"]
    return call(stand_in), answers.remarks
