"""Runs setup.py on a small copy of the project, with shell scripts for compilers."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import setuptools

ROOT = Path(__file__).parents[1]
# Its output holds its arguments, and the symbol versions in $NEEDS as an ELF file would.
CXX = r"""
[ -n "$REJECT" ] && case "$*" in *"$REJECT"*) echo "error: cannot take $REJECT"; exit 1;; esac
for argument; do [ "$last" = -o ] && output=$argument; last=$argument; done
printf '\000%s' "$*" $NEEDS > "$output"
"""
NVCC = r"""
case $1 in
  -V) echo "Cuda compilation tools, release 11.5, V11.5.119";;
  --list-gpu-arch) printf 'compute_%s\n' ${KNOWN:-52 70 80 86};;
  --dryrun) echo "#$ _HERE_=/cuda/bin";;
  *) exec "$CXX" "$@";;
esac
"""
OLD_NVCC = """
[ "$1" = -V ] && echo "Cuda compilation tools, release 10.1, V10.1.243" && exit
echo "nvcc fatal   : Unknown option '$1'" >&2; exit 1
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, folder)
        for name in ("dense_ops.cc", "cuda/gpu_ops.cc", "cuda/attention.cu"):
            self.write(f"custom_ops/{name}", "")
        self.write("kerasnmt/ops/__init__.py", "")
        self.write("site/tensorflow/__init__.py", "")
        self.write("site/tensorflow-2.22.1.dist-info/METADATA", "Name: tensorflow\nVersion: 2.22.1")
        self.write("site/tensorflow-2.22.1.dist-info/top_level.txt", "tensorflow")
        # Only setuptools is on the path, since listing every installed package takes a second.
        (folder / "site/setuptools").symlink_to(setuptools.__path__[0])
        (folder / "site/_distutils_hack").symlink_to(sys.modules["_distutils_hack"].__path__[0])
        for metadata in (folder / "site/setuptools").resolve().parent.glob("setuptools-*-info"):
            (folder / "site" / metadata.name).symlink_to(metadata)
        self.headers = folder / "site/tensorflow/include/external"
        for name in ("highway", "onednn_async/include"):
            (self.headers / name).mkdir(parents=True)
        self.write("c++", f"#!/bin/sh\n{CXX}")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def add_nvcc(self, script=NVCC):
        self.write("cuda/bin/nvcc", f"#!/bin/sh\n{script}")

    def run(self, command="build_ext --inplace", **variables):
        tools = {"CXX": "c++", "CUDA_HOME": "cuda", "PYTHONPATH": "site"}
        tools = {name: str(self.folder / path) for name, path in tools.items()}
        return subprocess.run(
            [sys.executable, "-S", "setup.py", *command.split()],
            cwd=self.folder,
            env={"PATH": os.defpath, **tools, **variables},
            capture_output=True,
            text=True,
        )

    def build(self, **variables):
        """The build's record, and the arguments that linked the library, if there is one."""
        done = self.run(**variables)
        assert done.returncode == 0, done.stderr
        library = self.folder / "kerasnmt/ops/libkerasnmt_ops.so"
        info = json.loads(library.with_name("build_info.json").read_text())
        return info, library.read_text() if library.exists() else None

    def wheel(self, **variables):
        """Its tag, and the names of what it has beside the Python files."""
        done = self.run("bdist_wheel", **variables)
        assert done.returncode == 0, done.stderr
        (path,) = self.folder.glob("dist/*.whl")
        with zipfile.ZipFile(path) as wheel:
            names = {Path(name).name for name in wheel.namelist() if "kerasnmt/ops/" in name}
        return path.stem.split("-", 2)[2], names - {"__init__.py"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [({"CXX": "absent"}, "no C++ compiler"), ({"REJECT": "all_ops"}, "cannot take all_ops")],
)
def test_without_a_working_compiler_the_build_names_the_switch(project, variables, cause):
    failed = project.run(**variables)
    assert failed.returncode
    assert cause in failed.stderr.splitlines()[-1]
    assert "KERASNMT_STANDARD_OPS_ONLY=1" in failed.stderr


def test_the_switch_gives_a_pure_wheel(project):
    assert project.wheel(CXX="absent", KERASNMT_STANDARD_OPS_ONLY="1") == ("py3-none-any", set())


def test_the_cuda_runtime_is_linked_before_tensorflow_can_supply_its_own(project):
    project.add_nvcc()
    info, link = project.build()
    assert info == {"tensorflow": "2.22.1", "cuda": "CUDA 11.5 for sm_70, sm_80 and PTX"}
    assert link.index("attention.cu.o") < link.index("cudart_static") < link.index("_framework")


@pytest.mark.parametrize(
    ("nvcc", "variables", "cause"),
    [
        (OLD_NVCC, {}, "CUDA 10.1.*Unknown option '--list-gpu-arch'"),
        ("exit 3", {}, "status 3"),
        (NVCC, {"KNOWN": "35 52"}, "no answer to --list-gpu-arch"),
        (NVCC, {"REJECT": "attention.cu -o"}, "CUDA 11.5.*cannot take attention.cu"),
        (NVCC, {"REJECT": "cudart_static"}, "cannot take cudart_static"),
    ],
    ids=["old", "broken", "old GPUs only", "does not compile", "does not link"],
)
def test_an_nvcc_that_fails_costs_only_the_cuda_kernels(project, nvcc, variables, cause):
    project.add_nvcc(nvcc)
    info, link = project.build(**variables)
    assert info["cuda"] == ""
    assert re.search(cause, info["cuda_left_out"])
    assert "all_ops.cc.o" in link
    assert "custom_ops_cuda" not in link


def test_cuda_can_be_required_or_left_out(project):
    assert "KERASNMT_CUDA=1, but nvcc is neither" in project.run(KERASNMT_CUDA="1").stderr
    project.add_nvcc(OLD_NVCC)
    failed = project.run(KERASNMT_CUDA="1")
    assert failed.returncode
    assert "cannot be built: with CUDA 10.1" in failed.stderr
    assert project.build(KERASNMT_CUDA="0")[0] == {"tensorflow": "2.22.1", "cuda": ""}


def test_without_onednn_as_on_arm_it_installs_the_standard_ops(project):
    (project.headers / "onednn_async").rename(project.headers / "mkl_dnn_acl_compatible")
    project.write("kerasnmt/ops/libkerasnmt_ops.so", "from an earlier build")
    info, link = project.build(CXX="absent")
    assert "no oneDNN" in info["ops_left_out"]
    assert link is None
    assert project.wheel() == (f"py3-none-linux_{platform.machine()}", {"build_info.json"})
    assert "CUDA kernels cannot be built" in project.run(KERASNMT_CUDA="1").stderr


@pytest.mark.parametrize(
    ("needs", "system"),
    [
        ("GLIBC_2.2.5 GLIBC_2.28 GLIBC_2.3 GLIBCXX_3.4.21", "manylinux_2_28"),
        ("GLIBC_2.14 GLIBCXX_3.4.26 CXXABI_1.3.9", "manylinux_2_31"),
        ("GLIBC_2.14 GLIBCXX_3.4.99", "linux"),
    ],
)
def test_the_wheel_is_tagged_for_what_it_links(project, needs, system):
    tag, names = project.wheel(NEEDS=needs)
    assert tag == f"py3-none-{system}_{platform.machine()}"
    assert names == {"build_info.json", "libkerasnmt_ops.so"}
