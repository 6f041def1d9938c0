"""Builds and runs c_client.cc."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kerasnmt.ops.library import LIBRARY

_TEXT_OPS = ("sentencepiece_tokenizer", "state_based_sentence_breaker_op", "normalize_ops")


class Reply(NamedTuple):
    start: float
    seconds: float
    text: str


class Client:
    """`packages` holds the wheels of tensorflow and tensorflow-text whose libraries it runs on."""

    def __init__(self, scratch: Path, packages: Path = Path(tf.__file__).parents[1]) -> None:
        self._program, home = scratch / "c_client", packages / "tensorflow"
        self._libraries = [packages / f"tensorflow_text/python/ops/_{n}.so" for n in _TEXT_OPS]
        source = Path(__file__).with_suffix(".cc")
        link = ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2", "-pthread"]
        folders = [f"-I{home}/include", f"-L{home}", f"-Wl,-rpath,{home}"]
        subprocess.run(
            ["c++", "-std=c++17", source, "-o", self._program, *folders, *link], check=True
        )

    def ask(
        self, export: Path, lines: list[str], threads: int = 1, our_ops: bool = False
    ) -> list[Reply]:
        saved = SavedModel.FromString((export / "saved_model.pb").read_bytes())
        signature = saved.meta_graphs[0].signature_def["serving_default"]
        names = (signature.inputs["text"].name, signature.outputs["text"].name)
        libraries = self._libraries + [LIBRARY] * our_ops
        done = subprocess.run(
            [self._program, export, *names, str(threads), *libraries],
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode()[-2000:])
        rows = (line.split("\t", 2) for line in done.stdout.decode().split("\n")[:-1])
        return [Reply(float(start), float(seconds), text) for start, seconds, text in rows]
