"""`kerasnmt train` and its pieces. docs/training-scripts.md describes them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasnmt.training.api import *  # noqa: F403


# `kerasnmt --help` imports the settings from this package, and must not wait for TensorFlow.
def __getattr__(name: str) -> Any:
    api = importlib.import_module("kerasnmt.training.api")
    if name == "__all__" or name in api.__all__:
        return getattr(api, name)
    raise AttributeError(f"module 'kerasnmt.training' has no attribute {name!r}")
