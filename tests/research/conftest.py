import pytest

from backcheck.families import research


@pytest.fixture(scope="session")
def key():
    """Market A's effect died, B's does not pay its costs, and C's is an edge."""
    built = research.generate_key(0, 2, 1)
    assert [each.effects[0].role for each in built.markets] == ["dead", "costly", "edge"]
    return built
