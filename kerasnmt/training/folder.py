"""The output folder of a run: who may use it, and what lies where."""

import contextlib
import fcntl
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kerasnmt.atomic import replacing
from kerasnmt.loading import TRAINED_MODEL

_FORMAT = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self.logs = path / TRAINED_MODEL, path / "logs"
        self.state = path / "state"
        self.record = self.state / "run.json"
        self.vocabulary = self.state / "vocabulary.model"
        self.corpus = self.state / "corpus.h5"
        self.checkpoint = self.state / "checkpoint.npz"

    @contextlib.contextmanager
    def claimed(self, identity: dict[str, Any]) -> Iterator["RunFolder"]:
        """Holds the folder for a run, unless it has another's work or another process has it."""
        identity = {"format": _FORMAT, **identity}
        self._check(identity)
        self.state.mkdir(parents=True, exist_ok=True)
        with (self.state / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise ValueError(f"another process is training in {self.path}") from error
            # What a process that was killed while saving left behind.
            for partial in [*self.path.glob(".partial-*"), *self.state.glob(".partial-*")]:
                shutil.rmtree(partial, ignore_errors=True)
            if not self._check(identity):
                for stale in (self.vocabulary, self.corpus):
                    stale.unlink(missing_ok=True)
                with replacing(self.record) as scratch:
                    scratch.write_text(json.dumps(identity, indent=2) + "\n")
            yield self

    def _check(self, identity: dict[str, Any]) -> bool:
        """True if the folder is this run's. One in which nothing was saved may be taken over."""
        try:
            recorded = json.loads(self.record.read_text())
        except (FileNotFoundError, ValueError):
            recorded = None
        if recorded == identity or not (self.model.exists() or self.checkpoint.exists()):
            return recorded == identity
        advice = "choose another --output, or delete it"
        if not isinstance(recorded, dict):
            raise ValueError(f"{self.path} holds a model that this run did not train; {advice}")
        name = next(k for k in {**identity, **recorded} if recorded.get(k) != identity.get(k))
        then, now = (side.get(name) for side in (recorded, identity))
        then, now = ("the default" if value is None else repr(value) for value in (then, now))
        raise ValueError(
            f"{self.path} holds a run with a different configuration: {name} was {then} and is "
            f"now {now}; {advice}"
        )
