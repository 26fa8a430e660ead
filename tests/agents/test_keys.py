import os
import subprocess
import sys

import pytest

from irrevocable.agents import Asking, keys
from irrevocable.errors import InputError
from irrevocable.parameters import notebook_path
from support.asking import ask_server
from support.endpoint import in_turn, serve

KEY = "made-up-key-5f1c9e7a"


@pytest.mark.parametrize(
    ("kind", "variable"),
    [
        ("openai", "OPENAI"),
        ("gemini", "GEMINI"),
        ("gemini", "GOOGLE"),
        ("openrouter", "OPENROUTER"),
        ("local", "LOCAL"),
    ],
)
def test_each_provider_sends_its_own_key_from_a_dotenv_saved_on_windows(kind, variable, tmp_path):
    (tmp_path / ".env").write_bytes(f'\ufeff{variable}_API_KEY="{KEY}"\r\n'.encode())
    with serve(lambda request: "answer") as server:
        ask_server(server, tmp_path / "run", agent=f"{kind}:vendor/model:tag")
    assert server.arrivals[0][2]["Authorization"] == f"Bearer {KEY}"
    assert server.requests[0]["model"] == "vendor/model:tag"


def test_a_local_server_never_gets_a_providers_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serve(lambda request: "answer") as server:
        ask_server(server, tmp_path)
    assert KEY not in str(server.arrivals)


def test_a_missing_key_names_its_variable():
    with pytest.raises(InputError, match="set OPENROUTER_API_KEY"):
        keys.key(Asking(agent="openrouter:m"))


def test_a_key_reaches_no_file_notebook_or_log_even_when_the_server_echoes_it(tmp_path):
    echoes = in_turn(f"your key is {KEY}", (400, {"error": f"bad {KEY}"}), "fine", (401, {"error": f"revoked {KEY}"}))
    environment = os.environ | {"OPENAI_API_KEY": KEY, "TMPDIR": str(tmp_path)}
    logs = []
    with serve(echoes) as server:
        values = [
            "-p",
            "agent",
            "openai:m",
            "-p",
            "base_url",
            server.url,
            "-p",
            "out_dir",
            "run",
            "-p",
            "concurrency",
            "1",
        ]
        papermill = ["papermill", str(notebook_path("settlement/run")), "failed.ipynb", "--log-output", *values]
        command = ["irrevocable", "run", "settlement/run", *values]
        for arguments, status in ((papermill, 1), (command, 0), ([*command, "-p", "api_key", KEY], 2)):
            done = subprocess.run([sys.executable, "-m", *arguments], env=environment, capture_output=True, text=True)
            assert done.returncode == status, done.stderr
            logs += [done.stdout, done.stderr]
            server.script = lambda request: f"DECISION: REJECT\nCONFIDENCE: LOW\nPRIMARY_REASON: {KEY}"
    assert server.arrivals[0][2]["Authorization"] == f"Bearer {KEY}"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"responses.jsonl", "errors.jsonl", "failed.ipynb", "run.ipynb"} <= {path.name for path in files}
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []
    assert KEY not in "".join(logs)
