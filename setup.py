"""Compiles the ops in custom_ops/ against the installed TensorFlow."""

import importlib.metadata
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

SWITCH = "KERASNMT_STANDARD_OPS_ONLY"
BUILD_INFO = "build_info.json"


def refusal(cause: str) -> CompileError:
    return CompileError(
        f"kerasnmt cannot compile its ops: {cause}. To install the slower version that uses "
        f"only standard TensorFlow ops, set {SWITCH}=1 and install again."
    )


def find_compiler() -> list[str]:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise refusal(f"no C++ compiler was found ({compiler[0]}); install g++ or set CXX")
    return compiler


def find_tensorflow() -> Path:
    # Importing TensorFlow only to ask for its folder would add seconds to every build.
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise refusal("TensorFlow is not installed in the build environment")
    return Path(spec.origin).parent


def compile_flags(tensorflow: Path) -> list[str]:
    include = tensorflow / "include"
    bundled = {
        "Highway": include / "external/highway",
        "oneDNN": include / "external/onednn_async/include",
    }
    for name, folder in bundled.items():
        if not folder.is_dir():
            raise refusal(f"this TensorFlow wheel does not ship the headers of {name}")
    return [
        *("-std=c++17", "-O3", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", "-Wall", "-I."),
        *("-D_GLIBCXX_USE_CXX11_ABI=1", "-DEIGEN_MAX_ALIGN_BYTES=64"),
        *(f"-isystem{folder}" for folder in (include, *bundled.values())),
        *shlex.split(os.environ.get("CXXFLAGS", "")),
    ]


def run(command: list[str]) -> None:
    if subprocess.run(command, check=False).returncode:
        raise refusal(f"this command failed: {shlex.join(command)}")


class BuildOps(build_ext):
    """Builds a TensorFlow op library, which is not a Python extension module."""

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split(".")).with_suffix(".so"))

    def build_extension(self, ext: Extension) -> None:
        compiler = find_compiler()
        if sys.platform != "linux":
            raise refusal(f"they build on Linux only, and this is {sys.platform}")
        tensorflow = find_tensorflow()
        flags = compile_flags(tensorflow)
        scratch = Path(self.build_temp)
        library = Path(self.get_ext_fullpath(ext.name))
        for folder in (scratch, library.parent):
            folder.mkdir(parents=True, exist_ok=True)

        objects = {source: str(scratch / f"{source.replace('/', '_')}.o") for source in ext.sources}
        commands = [[*compiler, *flags, "-c", source, "-o", out] for source, out in objects.items()]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            list(pool.map(run, commands))
        link = [f"-L{tensorflow}", "-l:libtensorflow_framework.so.2"]
        run([*compiler, "-shared", *objects.values(), "-o", str(library), *link])
        write_build_info(library.parent)

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        write_build_info(Path("kerasnmt/ops"))


def write_build_info(folder: Path) -> None:
    distribution = importlib.metadata.packages_distributions()["tensorflow"][0]
    info = {"tensorflow": importlib.metadata.version(distribution)}
    (folder / BUILD_INFO).write_text(json.dumps(info))


def extensions() -> list[Extension]:
    if os.environ.get(SWITCH, "0") not in ("", "0"):
        return []
    # The files that include TensorFlow's headers take longest, so they start first.
    sources = [
        *sorted(Path("custom_ops").glob("*.cc")),
        *sorted(Path("custom_ops/cpu").glob("*.cc")),
    ]
    return [Extension("kerasnmt.ops.libkerasnmt_ops", [str(source) for source in sources])]


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildOps})
