"""Every `bash` block of the README and the book runs, a page at a time, in an empty folder."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from irrevocable.parameters import notebook_names, notebook_path
from irrevocable.paths import ROOT


def script(page):
    return "".join(re.findall(r"^```bash\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL))


PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "book").rglob("*.md"))) if script(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_pages_commands_run(page, tmp_path):
    """A command that is meant to fail ends in `# exits N`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    commands = re.sub(r"\s+# exits (\d).*", r" && exit 99 || test $? = \1", script(page))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def test_the_readmes_findings_are_the_chapters_figures():
    quoted = {
        ast.literal_eval("".join(text))
        for name in notebook_names()
        for cell in json.loads(notebook_path(name).read_text(encoding="utf-8"))["cells"]
        for output in cell.get("outputs", ())
        if (text := output.get("data", {}).get("application/papermill.record/text/plain"))
    }
    findings = (ROOT / "README.md").read_text(encoding="utf-8").split("## Findings")[1].split("##")[0]
    figures = re.findall(r"(?<![\w-])\d+(?:[.,]\d+)?(?:%| of \d+)?", findings.replace("in 1,000", ""))
    assert figures
    assert [figure for figure in figures if figure not in quoted and not set(figure.split(" of ")) <= quoted] == []
