"""Keeps API keys out of the URLs that a report shows."""

import re

_SECRET_PARAMETER = re.compile(
    r"([?&][\w-]*(?:key|token|secret|signature|password|auth|crumb)[\w-]*=)[^&]+", re.I
)
# API keys are long runs of letters and digits. No symbol or date is that long.
_SECRET_IN_PATH = re.compile(r"(?<=/)(?=[A-Za-z:_-]*\d)[\w:-]*[A-Za-z\d]{20}[\w:-]*")
_URL_IN_TEXT = re.compile(r"(?:https?://|(?<=url: )/)[^\s'\"]+")


def hide_in_path(path: str) -> str:
    """Return a URL's path without any part that looks like a credential."""
    return _SECRET_IN_PATH.sub("...", path)


def hide_secrets(text: str) -> str:
    """Return `text` without the credentials in any URL that it quotes, as a library's error message does."""

    def hide(url: re.Match[str]) -> str:
        hidden = _SECRET_PARAMETER.sub(r"\1...", url[0])
        return hide_in_path(re.sub(r"//[^/@]*@", "//", hidden))

    return _URL_IN_TEXT.sub(hide, text)
