"""Chooses where the answer to each of a script's HTTP requests comes from.

With `--data`, a price service is answered from it, afresh for each run, and so is a URL that names one of its
files. Any other request that the gate admits is sent once, in the first run. Its body is then an input like
any file, which later runs get with altered numbers.
"""

import mimetypes
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from backcheck.engine._serving import Serving
from backcheck.engine.http import services
from backcheck.engine.http._errors import RefusedError, UnrecordedError
from backcheck.engine.http._fetching import Fetcher
from backcheck.engine.http._gate import Gate, check_only_reads
from backcheck.engine.http._identity import identity_of, series_of
from backcheck.engine.http._quotes import Catalogue, RunQuotes
from backcheck.engine.http._request import Request, parse_url
from backcheck.guest.http import Answer, Response
from backcheck.market import SUFFIXES, Market, Panel, Supply, UnservedError

_QUESTION = TypeAdapter(
    tuple[Annotated[str, Field(pattern=r"^[A-Za-z]{1,20}$")], str, tuple[tuple[str, str], ...], bool, int]
)
_MAX_REPEATS = 1000
"""How often one run may ask for the same URL. Beyond that, it waits for an answer that cannot change."""
_SYMBOL_PARAMETERS = ("symbol", "ticker", "pair", "market", "instrument", "instid", "fsym", "code", "id", "s")


class Responder:
    """Answers the requests of one script. `code` is the text of the script."""

    def __init__(self, serving: Serving, market: Market, code: str, allowed_hosts: Sequence[str]) -> None:
        self._serving = serving
        self._supply = Supply(market.source)
        self._gate = Gate(allowed_hosts, has_data=market.is_given)
        self._catalogue = Catalogue(market, serving, code)
        self._fetcher: Fetcher | None = Fetcher(self._gate)
        self._recorded: dict[Hashable, Answer] = {}
        self._counts: Counter[str] = Counter()
        """How many different requests each path has had."""

    def close(self) -> None:
        """Send nothing from now on."""
        if self._fetcher:
            self._fetcher.close()
        self._fetcher = None

    def answer(self, question: str, panel: Panel | None) -> Answer:
        """Return the answer to a request of a run on `panel`, which is None for a run on the real prices.

        Raises:
            UnservedError: if the script passes a limit, or `--data` lacks a symbol.
            UnrecordedError: if a run on a panel asks for something new.
        """
        try:
            method, url, headers, has_body, repeats = _QUESTION.validate_json(question)
        except ValidationError:
            raise UnservedError("The script makes an HTTP request that is not well formed.") from None
        request = None
        try:
            request = Request(method, parse_url(url), headers, has_body)
            answer = self._answer(request, panel)
        except RefusedError as error:
            answer = Answer(None, (str(error),))
        if repeats > _MAX_REPEATS:
            if panel is not None:
                raise UnrecordedError
            asked = request.shown if request else "one address"
            problem = f"The script asks for {asked} more than the limit of {_MAX_REPEATS:,} times."
            causes = answer.remarks or [
                "It may be waiting for bars that are later than the last one there is."
            ]
            raise UnservedError(" ".join([problem, *causes]))
        return answer

    def _answer(self, request: Request, panel: Panel | None) -> Answer:
        check_only_reads(request)
        service = services.service_at(request.server)
        if service and request.url.path in service.stubs:
            return Answer(services.json_response(service.stubs[request.url.path]))
        if service and self._gate.is_answered_locally(service):
            return self._answer_as(service, request, panel)
        return self._answer_once(request, panel, None if service else PurePosixPath(request.url.path).name)

    def _answer_as(self, service: services.Service, request: Request, panel: Panel | None) -> Answer:
        """Answer from `--data` in a service's own format."""
        handler, values = service.route(request)
        refusal = (
            f"A request to {request.shown} was refused, because Backcheck cannot answer it from its prices"
        )
        remedy = "" if service.is_always_local else f" Without --data, it goes to {service.name}."
        if handler is None:
            raise RefusedError(f"{refusal}.{remedy}")
        quotes = RunQuotes(self._catalogue, panel, service.name if panel is None else None)
        try:
            response = handler(services.Call(values, quotes))
        except UnservedError:
            raise
        except KeyError as error:
            raise RefusedError(f"{refusal}: it needs a valid {error!s:.40}.{remedy}") from None
        except (ValueError, OverflowError) as error:
            raise RefusedError(f"{refusal}: {error!s:.100}.{remedy}") from None
        if isinstance(response, services.DataFile):
            return self._answer_once(request, panel, response.name)
        return Answer(response, (*quotes.remarks, *self._catalogue.remarks), windows=quotes.windows)

    def _answer_once(self, request: Request, panel: Panel | None, file_name: str | None) -> Answer:
        """Return the recorded answer. In the first run, record one: the file in `--data`, or the server's."""
        if answer := self._recorded.get(identity := identity_of(request)):
            return answer
        if panel is not None:
            raise UnrecordedError
        if self._fetcher is None:
            raise RefusedError(
                f"A request to {request.shown} was refused, since only the first run may send one."
            )
        key = self._new_key(request)
        try:
            answer = self._read_from_data(request, key, file_name) if file_name else None
            answer = answer or self._fetch(self._fetcher, request, key)
        except RefusedError as error:
            answer = Answer(None, (str(error),))
        self._recorded[identity] = answer
        return answer

    def _read_from_data(self, request: Request, key: str, file_name: str) -> Answer | None:
        # A file of another name stands in only for a table that cannot be downloaded.
        may_guess = file_name.lower().endswith(SUFFIXES) and not self._gate.is_allowed(request)
        is_candidate = may_guess or self._supply.named_in_data(file_name)
        if is_candidate and (table := self._serving.admit_from_data(key, file_name)):
            content_type = mimetypes.guess_type(file_name)[0] or "application/octet-stream"
            return Answer(Response(HTTPStatus.OK.value, (("Content-Type", content_type),), b""), table=table)
        if service := services.service_at(request.server):
            raise UnservedError(
                f"The script asks {service.name} for a series that --data lacks. Save it there as "
                f"{file_name:.100}, or leave --data out to download it."
            )
        return None

    def _fetch(self, fetcher: Fetcher, request: Request, key: str) -> Answer:
        response = fetcher.fetch(request)
        if response.status >= HTTPStatus.BAD_REQUEST:
            return Answer(response, (f"{request.shown} answered with the HTTP status {response.status}.",))
        table = self._serving.admit(
            key,
            response.body,
            source=request.server,
            name=request.shown,
            symbol=_symbol(request),
            series=series_of(request),
        )
        return Answer(replace(response, body=b""), table=table)

    def _new_key(self, request: Request) -> str:
        """Return a name for a response among the script's inputs. It holds no credential."""
        self._counts[request.shown] += 1
        count = self._counts[request.shown]
        return request.shown if count == 1 else f"{request.shown} (request {count})"


def _symbol(request: Request) -> str | None:
    """Return the symbol that a request's query names, if any."""
    parameters = {name.lower(): value for name, value in request.url.params.items()}
    symbols = (parameters.get(name, "") for name in _SYMBOL_PARAMETERS)
    return next((symbol.upper() for symbol in symbols if re.fullmatch(r"[\w^=./:-]{1,20}", symbol)), None)
