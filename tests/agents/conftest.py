import pytest

from irrevocable.agents import endpoint


@pytest.fixture(autouse=True)
def short_backoff_and_no_dotenv(monkeypatch, tmp_path):
    monkeypatch.setattr(endpoint, "FIRST_BACKOFF_S", 0.005)
    monkeypatch.chdir(tmp_path)
