"""Programs that some tests need. Without one its tests are skipped, except in CI, where they fail."""

import os
import shutil

import pytest

# Debian keeps Mosquitto in /usr/sbin, which is not on an ordinary user's PATH.
PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])


def program(*names):
    """The path of the first of `names` that is installed."""
    for name in names:
        if path := shutil.which(name, path=PATH):
            return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not installed")
