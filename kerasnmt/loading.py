"""Finds out what a MODEL argument names, and opens it without running code from it."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import keras

from kerasnmt.models.stored import check_format_version
from kerasnmt.pretrained.families import import_pretrained
from kerasnmt.translator import Translator

TRAINED_MODEL = "model.keras"


def load_translator(model: str | os.PathLike[str]) -> Translator:
    path = Path(model)
    if (path / TRAINED_MODEL).is_file():
        return _load_keras(path / TRAINED_MODEL)
    if path.is_file():
        return _load_keras(path)
    if path.suffix == ".keras" and not path.exists():
        raise FileNotFoundError(f"there is no model at {model}")
    return import_pretrained(os.fspath(model))


def _load_keras(path: Path) -> Translator:
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.loads(archive.read("config.json"))
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise ValueError(f"{path} is not a complete .keras file") from error
    if not isinstance(stored, dict) or stored.get("registered_name") != "kerasnmt>Translator":
        found = stored.get("class_name") if isinstance(stored, dict) else None
        raise ValueError(f"{path} holds a {found} model, not a kerasnmt Translator")
    check_format_version(stored["config"].get("format_version"))
    _check_classes(stored["config"], path)
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (zipfile.BadZipFile, KeyError, OSError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {str(error).splitlines()[0][:200]}") from error


def _check_classes(config: dict[str, Any], path: Path) -> None:
    """Keras would import and call whatever the file names here."""
    for part in ("model", "tokenizer"):
        name = config.get(part, {}).get("registered_name")
        if name is None or keras.saving.get_registered_object(name) is None:
            raise ValueError(f"{path} has a {part} of unknown class {name}")
