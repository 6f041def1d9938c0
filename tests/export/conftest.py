import pytest
import tensorflow as tf

from kerasnmt.cli import main
from kerasnmt.saved_model.publishing import session_config

GLOSSARY = {"bird": "Katze"}


@pytest.fixture(scope="session")
def export(translator_file, tmp_path_factory):
    """The default kind, with a glossary, written beside an older version and some clutter."""
    folder = tmp_path_factory.mktemp("export")
    (folder / "9").mkdir()
    (folder / "terms.tsv").write_text("bird\tKatze\n")
    assert (
        main(["export", str(translator_file), str(folder), f"--glossary={folder}/terms.tsv"]) == 0
    )
    return folder / "10"


class Served:
    """Loads an export as the server does, but for its slow optimiser, and calls its signatures."""

    def __init__(self, version):
        config = session_config(optimize=False)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(version))
        self.signatures = graph.signature_def

    def __call__(self, name="serving_default", **inputs):
        signature = self.signatures[name]
        feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
        return self._session.run({k: v.name for k, v in signature.outputs.items()}, feeds)


@pytest.fixture(scope="session")
def served(export):
    return Served(export)
