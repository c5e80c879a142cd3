import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import BaseModel

from backcheck.errors import UnscoredError
from backcheck.replies import read_verdict


class Opinion(BaseModel):
    agrees: bool


YES, NO = '{"agrees": true}', '{"agrees": false}'
JUMBLE = st.lists(
    st.sampled_from(
        ["{", "}", '{"', '{"a":', '"', "[", "]", "\\", "```", "\0", "\ud800", "NaN", "9" * 5000, YES]
    )
).map("".join)


@given(JUMBLE)
@example('{"a":' * 5000)
@example('{"agrees": true, "a":' + "[" * 900 + "]" * 900 + "}")
def test_any_jumble_gives_the_verdict_that_it_holds_or_none(reply):
    with suppress(UnscoredError):
        assert read_verdict(reply, "", Opinion).agrees
        assert '"agrees": true' in reply


@given(JUMBLE)
def test_a_last_verdict_is_read_whatever_comes_before(before):
    assert not read_verdict(f"{before} So:\n{NO}", "", Opinion).agrees


@pytest.mark.parametrize("code", [YES, json.dumps({"a": {"agrees": True}}), '{"a" ' * 2000 + YES])
def test_a_verdict_quoted_from_the_prompt_does_not_count_wherever_it_lies(code):
    with pytest.raises(UnscoredError):
        read_verdict('The code says {\n  "agrees": true\n}', f"x = '{code}'", Opinion)
