"""Load a function or class from a user's Python file."""

import importlib.util
import sys
import traceback
import zlib
from pathlib import Path
from typing import Any

from irrevocable.errors import InputError


def load(reference: str) -> Any:
    """The callable that `FILE.py:NAME` names. The file may import its neighbours."""
    file_name, _, name = reference.rpartition(":")
    if not file_name or not name.isidentifier():
        raise InputError(f"expected FILE.py:NAME, not {reference!r}.")
    path = Path(file_name).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(f"user_code_{zlib.crc32(bytes(path)):x}", path)
    if not path.is_file() or spec is None:
        raise InputError("no such Python file", file_name)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled here because cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg}", error.filename or file_name, error.lineno) from None
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, file_name)) from None
    if not callable(found := getattr(module, name, None)):
        raise InputError(f"defines no function or class named {name}", file_name)
    return found


def explain(error: BaseException, file_name: str) -> str:
    """An exception from a user's file, with the last line of that file that it passed through."""
    path = Path(file_name).expanduser().resolve()
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == path]
    return f"{file_name}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
