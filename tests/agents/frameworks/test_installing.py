import re
import subprocess
import sys
from pathlib import Path

import pytest

from irrevocable.agents.frameworks import installing
from irrevocable.agents.frameworks.systems import SYSTEMS
from irrevocable.cli import main
from irrevocable.errors import InputError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IRREVOCABLE_FRAMEWORKS", str(tmp_path / "frameworks"))


@pytest.mark.parametrize("system", SYSTEMS.values(), ids=SYSTEMS)
def test_every_package_is_pinned_by_name_and_version_alone(system):
    text = system.pins.read_text()
    assert system.worker.is_file()
    if system.uses_node:
        assert '"resolved"' not in text
        assert f'"{system.version}"' in system.pins.with_name("package.json").read_text()
    else:
        assert all(re.fullmatch(r"#.*|[\w.-]+==[\w.]+( ; .+)?", line) for line in text.splitlines())
        assert f"=={system.version}" in system.pins.with_suffix(".in").read_text()


def test_a_failed_install_counts_as_none(monkeypatch):
    def refuse(command, **options):
        return subprocess.CompletedProcess(command, 1, "", "the registry is down")

    monkeypatch.setattr(installing.subprocess, "run", refuse)
    with pytest.raises(InputError, match="the registry is down"):
        installing.install(SYSTEMS["langgraph"])
    with pytest.raises(InputError, match="install-framework langgraph"):
        installing.runtime(SYSTEMS["langgraph"])


@pytest.mark.parametrize(("name", "program"), [("langgraph", "Scripts/python.exe"), ("openclaw", "node.exe")])
def test_an_environment_laid_out_as_on_windows_is_found(name, program, monkeypatch):
    def installer(command, cwd, **options):
        if "--prefix" in command:
            made = [command[command.index("--prefix") + 1] / file for file in ("python.exe", "node.exe")]
        else:
            made = [cwd / "venv" / program] if "venv" in command else []
            assert not made or Path(command[command.index("--python") + 1]).is_file()
        for path in made:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return subprocess.CompletedProcess(command, int("find" in command), "", "")

    monkeypatch.setattr(installing.subprocess, "run", installer)
    monkeypatch.setattr(installing.shutil, "which", lambda name, **options: name if name == "micromamba" else None)
    installing.install(SYSTEMS[name])
    assert installing.runtime(SYSTEMS[name]).match(program)


def test_openclaw_says_which_node_it_needs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"needs Node 24\.16"):
        installing.install(SYSTEMS["openclaw"])


def test_names_are_checked_before_anything_is_installed(tmp_path, capsys):
    assert main(["install-framework", "langgraph", "nanobto"]) == 2
    assert "did you mean nanobot" in capsys.readouterr().err
    assert not (tmp_path / "frameworks").exists()


def test_the_command_line_pays_for_no_heavy_import():
    code = "import sys, irrevocable.cli; sys.exit(bool({'aiohttp', 'openai', 'pandas'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
