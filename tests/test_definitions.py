"""What one notebook loads from another, and the build's notice of a change in it."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from irrevocable import parameters
from irrevocable.definitions import definitions
from irrevocable.publishing import cache


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(parameters, "NOTEBOOKS", tmp_path)
    return lambda name, code: nbformat.write(new_notebook(cells=[new_code_cell(code)]), tmp_path / f"{name}.ipynb")


def test_a_constant_that_is_built_in_steps_is_loaded_whole(write):
    write("in_steps", "LIMITS = {'a': 1}\nLIMITS |= {'b': 2}\nresult = 1 / 0\nresult += 1")
    assert definitions("in_steps").LIMITS == {"a": 1, "b": 2}


def test_a_loaded_function_can_use_the_chapter_that_its_own_chapter_loads(write):
    write("first", "def double(n): return 2 * n")
    imports = "from irrevocable.definitions import definitions"
    write("second", f'{imports}\nfirst_chapter = definitions("first")\ndef six(): return first_chapter.double(3)')
    assert definitions("second").six() == 6


def test_a_notebook_is_stale_once_one_that_it_loads_changes(write, monkeypatch):
    monkeypatch.setattr(cache, "dependencies", lambda name: [])
    write("loader", 'definitions("loaded").LIMIT')
    write("loaded", "LIMIT = 1")
    before = cache._input_digest("loader", [])
    write("unrelated", "LIMIT = 2")
    assert cache._input_digest("loader", []) == before
    write("loaded", "LIMIT = 2")
    assert cache._input_digest("loader", []) != before
