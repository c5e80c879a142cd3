import pytest

import backcheck
from backcheck.corpus import read_split


@pytest.fixture(scope="module", autouse=True)
def one_worker():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKCHECK_REWARD_JOBS", "1")
        yield


@pytest.fixture(scope="session")
def coding_rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coding")
    backcheck.build_corpus("codegen", level=[1, 1, 2], count=3, test_share=0, output=folder, jobs=1)
    return list(read_split(folder, "train"))


@pytest.fixture(scope="session")
def quiz_rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quiz")
    backcheck.build_corpus("quiz", level=[1, 1, 2], count=6, test_share=0, output=folder, jobs=1)
    return list(read_split(folder, "train"))
