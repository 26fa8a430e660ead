import os

import pytest


def need(present, reason):
    """Skip for want of something outside Python, except in `.ci/run`, where everything must be there."""
    if not present:
        (pytest.fail if os.environ.get("IRREVOCABLE_NO_SKIPS") else pytest.skip)(reason)
