"""A manifest of the files that a leaderboard rests on, and the check against it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from irrevocable.agents.runs import CASES, ERRORS, MANIFEST, PROMPTS, RESPONSES
from irrevocable.errors import InputError
from irrevocable.reading import read_records
from irrevocable.stablecoin.cases import EMBEDDED

WEEKLY_FILES = tuple(EMBEDDED / name for name in ("features.csv", "outcomes.csv", "softmax_forecasts.csv"))


def manifest(paths: Iterable[str | Path]) -> pd.DataFrame:
    """The size and SHA-256 of each file, of a run folder's cases, prompts and replies, and of a folder's prices.

    A file is named from its own folder on, so that the manifest still holds after a move.
    """
    rows: dict[str, tuple[int, str]] = {}
    for file in dict.fromkeys(file for path in paths for file in _files(Path(path).expanduser().resolve())):
        names = ("/".join(file.parts[-depth:]) for depth in range(2, len(file.parts) + 1))
        with file.open("rb") as data:
            digest = hashlib.file_digest(data, "sha256").hexdigest()
        rows[next(name for name in names if name not in rows)] = file.stat().st_size, digest
    return pd.DataFrame(
        [(name, *row) for name, row in rows.items()], columns=["file_path", "file_size_bytes", "sha256"]
    )


def check(frozen: str | Path, now: pd.DataFrame) -> None:
    """Name every file of a saved manifest that has changed or is gone. Further files may have been added."""
    hashes = dict(zip(now["file_path"], now["sha256"], strict=True))
    faults = []
    for record in read_records(frozen, required=("file_path", "sha256")):
        name, digest = record.text("file_path"), record.text("sha256").lower()
        if not re.fullmatch(r"[0-9a-f]{64}", digest):  # or a damaged manifest would be blamed on the file
            raise record.error(f"sha256 is {digest[:70]!r}; expected 64 hexadecimal digits")
        if hashes.get(name) != digest:
            faults.append(f"{name} {'has changed' if name in hashes else 'is missing'}")
    if faults:
        raise InputError(f"since this manifest was made, {'; '.join(faults)}", frozen)


def _files(path: Path) -> Iterator[Path]:
    if (path / MANIFEST).is_file():
        found = [path / name for name in (MANIFEST, CASES, PROMPTS, RESPONSES, ERRORS)]
    else:
        found = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return (file for file in found if file.is_file())
