"""Serve small open models (SmolLM2) on loopback with Ollama, until Ctrl-C.

    python scripts/local_model.py [--threads N] [--port PORT] [MODEL ...]

What it downloads stays in `.tools/`. Where Ollama already listens on the port, the models are added to that server.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from tqdm import tqdm

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
PORT = 11434
OLLAMA = "ollama=0.24.0=cpu*"
QUANTISATION = "q8_0"
CONTEXT_TOKENS = 8192  # all that SmolLM2 has; Ollama cuts a longer prompt without saying so
MODELS = {
    "smollm2-135m": ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"),
    "smollm2-360m": ("HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"),
    "smollm2-1.7b": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674"),
}
FILES = (
    *("config.json", "generation_config.json", "model.safetensors"),
    *("special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"),
)
MODELFILE = '''FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''


def api(port: int, path: str, body: dict[str, Any] | None = None) -> Any:
    """The answer of the Ollama server on this port, or None where there is none."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}/api/{path}", json.dumps(body).encode() if body else None)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.load(reply)
    except (OSError, ValueError):
        return None


def find_ollama() -> str:
    """The `ollama` program: the user's own, or conda-forge's CPU build."""
    own = TOOLS / "ollama" / "bin" / "ollama"
    if found := shutil.which("ollama") or shutil.which(own):
        return found
    if not shutil.which("micromamba"):
        sys.exit("error: install Ollama (ollama.com), or micromamba, with which this script installs it.")
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "--yes", "--prefix", own.parents[1], *channel, OLLAMA], check=True)
    return str(own)


def download(name: str, folder: Path) -> None:
    """Fetch a model's weights and tokenizer at the pinned revision."""
    repository, revision = MODELS[name]
    for file in FILES:
        address = f"https://huggingface.co/{repository}/resolve/{revision}/{file}"
        with urllib.request.urlopen(address, timeout=120) as reply, (folder / file).open("wb") as target:
            size = int(reply.headers.get("Content-Length", 0))
            with tqdm.wrapattr(reply, "read", size, desc=f"{name} {file}", leave=False, disable=None) as source:
                shutil.copyfileobj(source, target, 2**20)
        if size and (folder / file).stat().st_size != size:
            raise OSError(f"the download of {repository}/{file} was cut short; run this again")


def add_model(name: str, ollama: str, environment: dict[str, str], port: int, threads: int | None) -> None:
    """Import a model unless the server has it, and set its context and threads."""
    settings = f"PARAMETER num_ctx {CONTEXT_TOKENS}\nPARAMETER num_thread {threads or 0}\n"
    with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
        command = [ollama, "create", name, "--file", "Modelfile"]
        if api(port, "show", {"model": name}):
            Path(folder, "Modelfile").write_text(f"FROM {name}\n{settings}")
        else:
            print(f"Downloading and importing {MODELS[name][0]}", flush=True)
            download(name, Path(folder))
            Path(folder, "Modelfile").write_text(MODELFILE + settings)
            command += ["--quantize", QUANTISATION]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"Ollama could not import {name}: {done.stderr.strip().splitlines()[-1]}")
    print(f"Ready: -p agent local:{name} -p base_url http://127.0.0.1:{port}/v1", flush=True)


def start_server(ollama: str, environment: dict[str, str], port: int) -> subprocess.Popen[bytes]:
    """Start Ollama and wait until it answers."""
    log = TOOLS / "ollama.log"
    with log.open("wb") as output:
        server = subprocess.Popen([ollama, "serve"], env=environment, stdout=output, stderr=output)
    while not api(port, "version"):
        if server.poll() is not None:
            raise OSError(f"Ollama did not start; see {log}")
        time.sleep(0.2)
    return server


def main() -> None:
    """Start the server, import the models and wait."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL", help=f"of {', '.join(MODELS)}")
    parser.add_argument("--threads", type=int, help="threads for each model (default: Ollama's choice)")
    parser.add_argument("--port", type=int, default=PORT)
    options = parser.parse_args()
    if unknown := [name for name in options.models if name not in MODELS]:
        parser.error(f"no model {unknown[0]}; there are {', '.join(MODELS)}")
    home = TOOLS / "ollama-home"
    home.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{options.port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NUM_PARALLEL": "1",  # one slot, so each prompt reuses the prefix of the one before
        "OLLAMA_KEEP_ALIVE": "1h",
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = None
    try:
        ollama = find_ollama()
        if not api(options.port, "version"):
            server = start_server(ollama, environment, options.port)
        for name in options.models:
            add_model(name, ollama, environment, options.port, options.threads)
        if server:
            print("Serving. Ctrl-C stops it.", flush=True)
            server.wait()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        pass
    finally:
        if server:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
