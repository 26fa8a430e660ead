"""The download command, against a loopback imitation of both services."""

import argparse
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from irrevocable.errors import InputError
from irrevocable.stablecoin import download, sources
from irrevocable.stablecoin.prices import fetching

KEY = "made-up-key-123"
LISTED = 1675209600  # 2023-02-01
RATE_LIMIT = (200, {"Response": "Error", "Message": "You are over your rate limit please upgrade your account!"})


class Services(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.seen.append((url.path, dict(parse_qsl(url.query)), self.headers["Authorization"]))
        status, body = self.server.faults.get(len(self.server.seen)) or (200, self.reply(*self.server.seen[-1][:2]))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def reply(self, path, query):
        if path == "/stablecoins":
            assets = [
                {"id": str(n), "symbol": "USDC", "circulating": {"peggedUSD": size}} for n, size in [(9, 1), (2, 9)]
            ]
            return {"peggedAssets": assets}
        if path == "/stablecoin/2":
            return {
                "tokens": [{"date": LISTED + 86_400 * n, "circulating": {"peggedUSD": 1000 + n}} for n in range(200)]
            }
        last, limit = int(query["toTs"]), int(query["limit"])
        times = range(last - 3600 * limit, last + 1, 3600)  # one more than the limit
        bars = [dict.fromkeys(fetching.BAR, 0.9995 * (time >= LISTED)) | {"time": time} for time in times]
        return {"Response": "Success", "Data": {"Data": bars}}

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(download.KEY_VARIABLE, KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetching, "WAITS_S", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Services) as running:
        running.seen, running.faults = [], {}
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def fetch(server, *more):
    parser, url = argparse.ArgumentParser(), f"http://127.0.0.1:{server.server_port}"
    download.add_command(parser.add_subparsers())
    common = [
        "download",
        "prices",
        "--symbols",
        "usdc",
        "--end",
        "2023-07-31",
        "--prices-url",
        url,
        "--supply-url",
        url,
    ]
    options = parser.parse_args([*common, *more])
    options.command(options)


def test_pages_join_into_cases_without_the_bars_before_listing(server, tmp_path, capsys):
    server.faults = {1: RATE_LIMIT, 3: (503, {})}
    fetch(server)
    cases = sources.load("prices")
    assert cases.coverage.iloc[0].tolist() == ["USDC", "2023-02-01 00:00", "2023-07-31 23:00", 181 * 24, 0, 0]
    assert cases.features["supply_change_7d"].gt(0).all()
    keys = {(path.startswith("/data"), key) for path, _, key in server.seen}
    assert keys == {(True, f"Apikey {KEY}"), (False, None)}
    assert KEY not in capsys.readouterr().out + "".join(
        file.read_text() for file in tmp_path.rglob("*.*") if file.is_file()
    )


def test_an_error_inside_a_200_stops_it_and_the_same_command_resumes(server, tmp_path):
    server.faults = {2: (200, {"Response": "Error", "Message": f"{KEY} is not valid"})}
    with pytest.raises(InputError, match=r"\[key\] is not valid"):
        fetch(server)
    assert not (tmp_path / "prices/USDC.csv").exists()
    fetch(server, "--no-supply")
    first, failed, resumed, last = (query["toTs"] for _, query, _ in server.seen)
    assert first > failed == resumed > last


@pytest.mark.parametrize(
    ("faults", "arguments", "message"),
    [
        (dict.fromkeys((1, 2, 3), RATE_LIMIT), (), "over your rate limit"),
        ({1: (401, {})}, (), "HTTP 401; check the key"),
        ({1: (200, {"Data": []})}, (), "did not reply with hourly bars"),
        ({4: (200, {})}, (), "--no-supply goes without it"),
        ({}, ("--end", "2023-01-20"), "no prices of USDC"),
        ({}, ("--start", "2024-01-01"), "no later than --end"),
        ({}, ("--symbols", "USDC/USD"), "--symbols cannot be"),
    ],
)
def test_faults_are_explained(server, faults, arguments, message):
    server.faults = faults
    with pytest.raises(InputError, match=message):
        fetch(server, *arguments)
