import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """A plan that one test tunes would be another's default, in this run or the next."""
    folder = tmp_path_factory.mktemp("stored") / "cache"
    monkeypatch.setenv("CONVKIT_CACHE_DIR", str(folder))
    return folder
