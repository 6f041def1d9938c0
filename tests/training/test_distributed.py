"""Two replicas against one process: real workers on loopback, and two logical CPUs."""

import contextlib
import json

import numpy as np
import pytest
import tensorflow as tf

from kerasnmt.training import TrainingSettings, train
from tests.training import own_fit, runs

# Replicas drop different values than one process would.
EXACT = {**runs.SMALL, "dropout": 0, "learning_rate": 0.001, "clip_norm": 0.1}
TWO_CPUS = """
import sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from kerasnmt.cli import main
sys.exit(main())
"""


@contextlib.contextmanager
def workers(*commands):
    cluster = {"worker": runs.loopback_addresses(len(commands))}
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(runs.started(*command, TF_CONFIG=json.dumps(config)))
            for index, command in enumerate(commands)
            for config in [{"cluster": cluster, "task": {"type": "worker", "index": index}}]
        ]


def finish(*processes):
    printed = [process.communicate(timeout=200)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), printed
    return printed


@pytest.fixture(scope="module")
def alone():
    return own_fit.both_ways(tf.distribute.get_strategy())


def test_a_users_fit_on_two_workers(alone, tmp_path):
    files = [tmp_path / f"{index}.npy" for index in (0, 1)]
    with workers(*(("-m", own_fit.__name__, file) for file in files)) as processes:
        finish(*processes)
    for file in files:
        np.testing.assert_allclose(np.load(file), alone, rtol=1e-4, atol=1e-5)


def test_a_users_fit_on_two_devices(alone, tmp_path):
    with runs.started("-m", own_fit.__name__, tmp_path / "found.npy") as process:
        finish(process)
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), alone, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def one_process(toy_files, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("alone"), {**toy_files, **EXACT, "max_steps": 60}
    train(TrainingSettings(output=str(folder), **settings))
    return folder, settings


def test_a_job_resumes_after_a_worker_is_killed(one_process, tmp_path):
    reference, settings = one_process
    folders = [tmp_path / "chief", tmp_path / "other"]
    options = {**settings, "checkpoint_steps": 5, "log_steps": 1}
    commands = [("-m", "kerasnmt", *runs.flags(output=folder, **options)) for folder in folders]
    with workers(*commands) as (chief, other):
        runs.read_until(chief, "step 12: loss")
        other.kill()
        printed = chief.communicate(timeout=200)[1]
        assert chief.returncode != 0
        assert "a worker was lost" in printed
    step = runs.saved_state(folders[0])["optimizer/0"]
    assert 10 <= step < 60

    with workers(*commands) as processes:
        for printed in finish(*processes):
            assert f"Resuming from the checkpoint at step {step}\n" in printed
    runs.assert_same_state(folders[0], reference, tolerance=1e-4)
    assert not folders[1].exists()


def test_the_command_on_two_devices(one_process, tmp_path):
    reference, settings = one_process
    with runs.started("-c", TWO_CPUS, *runs.flags(output=tmp_path, **settings)) as process:
        assert "2 replicas" in finish(process)[0]
    runs.assert_same_state(tmp_path, reference, tolerance=1e-4)


def test_a_broken_tf_config_is_named(toy_files, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {}}')
    with pytest.raises(ValueError, match="TF_CONFIG must be JSON like"):
        train(TrainingSettings(output=str(tmp_path), **toy_files))
