"""Reads weights from any of the three published formats, under PyTorch's names and layouts."""

import functools
import pickle
import re
from collections.abc import Callable
from pathlib import Path

import h5py
import keras
import numpy as np
import safetensors

from kerasnmt.pretrained.repository import Repository

# Weights are read one at a time, so that a model is never in memory twice.
Readers = dict[str, Callable[[], np.ndarray]]


class Checkpoint:
    def __init__(self, repository: Repository) -> None:
        self._name = repository.name
        try:
            self._readers = _open(repository)
        except safetensors.SafetensorError as error:
            raise ValueError(f"the weights of {self._name} are damaged: {error}") from error

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def read(self, *names: str) -> np.ndarray:
        """The first of `names` that the file has: tied weights are stored under any one."""
        for name in names:
            if name in self:
                return np.asarray(self._readers[name](), "float32")
        raise ValueError(f"the weights of {self._name} lack {names[0]}")

    def assign(self, variable: keras.Variable, values: np.ndarray, name: str) -> None:
        if values.shape != tuple(variable.shape):
            raise ValueError(f"the shape of {name} in {self._name} does not fit its config.json")
        variable.assign(values)

    def copy(self, variable: keras.Variable, *names: str) -> None:
        self.assign(variable, self.read(*names), names[0])

    def copy_dense(self, layer: keras.layers.Layer, *names: str, scale: float = 1.0) -> None:
        """Fills a Projection from linear layers, whose outputs stand side by side in it."""
        for variable, kind in ((layer.kernel, "weight"), (layer.bias, "bias")):
            if variable is not None:
                values = np.concatenate([self.read(f"{name}.{kind}") for name in names])
                self.assign(variable, (values * scale).T, f"{names[0]}.{kind}")


def _open(repository: Repository) -> Readers:
    if path := repository.find("model.safetensors"):
        return _open_safetensors(path)
    if repository.find(index := "model.safetensors.index.json"):
        shards = sorted(set(repository.read_json(index)["weight_map"].values()))
        paths = [repository.require(Path(shard).name) for shard in shards]
        return {name: read for path in paths for name, read in _open_safetensors(path).items()}
    if path := repository.find("tf_model.h5"):
        return _open_h5(path)
    if path := repository.find("pytorch_model.bin"):
        return _open_pytorch(path)
    raise FileNotFoundError(
        f"{repository.name} has no model.safetensors, tf_model.h5 or pytorch_model.bin"
    )


def _open_safetensors(path: Path) -> Readers:
    def read(name: str) -> np.ndarray:
        # Pages of the mapped file count as the process's memory until it is closed.
        with safetensors.safe_open(path, "numpy") as file:
            return file.get_tensor(name)

    with safetensors.safe_open(path, "numpy") as file:
        return {name: functools.partial(read, name) for name in file.keys()}  # noqa: SIM118


def _open_h5(path: Path) -> Readers:
    def read(dataset: str) -> np.ndarray:
        with h5py.File(path) as file:
            return file[dataset][()].T if dataset.endswith("/kernel:0") else file[dataset][()]

    def note(name: str, item: object) -> None:
        if not isinstance(item, h5py.Dataset):
            return
        if item.external or item.is_virtual:
            raise ValueError(f"{path} refers to data in other files")
        readers[_pytorch_name(name)] = functools.partial(read, name)

    readers: Readers = {}
    if not h5py.is_hdf5(path):
        raise ValueError(f"{path} is not an HDF5 file")
    with h5py.File(path) as file:
        file.visititems(note)
    return readers


def _pytorch_name(dataset: str) -> str:
    """A dataset's path is its top layer, then the model's name, then the weight's scopes."""
    if dataset.endswith("final_logits_bias:0"):
        return "final_logits_bias"
    name = ".".join(dataset.removesuffix(":0").split("/")[2:]).replace("_._", ".")
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.(kernel|gamma|embeddings)$", ".weight", name))


def _open_pytorch(path: Path) -> Readers:
    try:
        import torch
    except ImportError as error:
        raise ImportError(
            f"reading {path.name} needs PyTorch: install kerasnmt with its `torch` extra"
        ) from error
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise ValueError(f"{path} is damaged, or holds more than weights") from error
    return {name: functools.partial(lambda w: w.float().numpy(), w) for name, w in weights.items()}
