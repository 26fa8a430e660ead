"""A notebook's parameters: declared once, in its `parameters` cell, as `name: type = default  # meaning`."""

import ast
import difflib
import json
import re
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irrevocable.errors import InputError
from irrevocable.paths import NOTEBOOKS


@dataclass(frozen=True)
class Parameter:
    """One line of a `parameters` cell."""

    name: str
    annotation: str
    default: Any
    meaning: str


def notebook_names() -> list[str]:
    """Every notebook, as `benchmark/chapter`."""
    found = (path.relative_to(NOTEBOOKS) for pattern in ("*.ipynb", "*/*.ipynb") for path in NOTEBOOKS.glob(pattern))
    return sorted(path.with_suffix("").as_posix() for path in found if not str(path).startswith("."))


def notebook_path(name: str) -> Path:
    """The file of a notebook that is named as `streaming/core`."""
    if name not in notebook_names():
        raise InputError(f"no notebook {name!r}{suggestion(name, notebook_names())} `irrevocable list` shows them all.")
    return NOTEBOOKS / f"{name}.ipynb"


def describe(name: str) -> tuple[str, list[Parameter]]:
    """A notebook's title and parameters."""
    cells = json.loads(notebook_path(name).read_text(encoding="utf-8"))["cells"]
    source = next("".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    return "".join(cells[0]["source"]).split("\n")[0].lstrip("# "), parse(source)


def parse(source: str) -> list[Parameter]:
    """The annotated assignments in a cell's source."""
    lines = source.split("\n")
    return [
        Parameter(
            ast.unparse(node.target),
            ast.unparse(node.annotation),
            ast.literal_eval(node.value),
            lines[(node.end_lineno or 1) - 1][node.end_col_offset :].strip(" #"),
        )
        for node in ast.parse(source).body
        if isinstance(node, ast.AnnAssign) and node.value
    ]


def check_names(notebook: str, given: Iterable[str], declared: Iterable[Parameter]) -> None:
    """Refuse a name that the notebook does not declare; papermill alone would only warn."""
    known = [parameter.name for parameter in declared]
    for name in given:
        if name not in known:
            if re.search(r"(^|_)(key|token|secret)$", name.lower()):
                raise InputError(f"{name} is not a parameter: keys are read from the environment or from .env.")
            raise InputError(
                f"{notebook} has no parameter {name!r}{suggestion(name, known)} It takes {', '.join(known)}."
            )


def convert(parameter: Parameter, value: Any, namespace: Mapping[str, Any]) -> Any:
    """The value as the parameter's type, whose names are looked up in `namespace`. A list may be `1,3,5,7`."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    kind = eval(parameter.annotation, dict(namespace))
    options = (kind, *typing.get_args(kind))
    if type(None) in options and isinstance(value, str) and value.strip().lower() in ("", "none", "null"):
        return None
    if any(typing.get_origin(option) is list for option in options) and not isinstance(value, list | tuple | None):
        value = _split(str(value))
    try:
        if isinstance(value, bool) and bool not in options:
            raise InputError(f"parameter {parameter.name} cannot be {value}: expected {parameter.annotation}.")
        config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
        return TypeAdapter(kind, config=config).validate_python(value)
    except ValidationError as error:
        raise InputError(f"parameter {parameter.name} cannot be {value!r}: {error.errors()[0]['msg']}.") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, or a full stop."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else "."


def _split(text: str) -> list[str]:
    items = (item.strip().strip("'\"") for item in text.strip().removeprefix("[").removesuffix("]").split(","))
    return [item for item in items if item]
