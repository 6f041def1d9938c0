import pytest

from tests.seeding import seeded  # noqa: F401


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERASNMT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
