"""Compiles the ops in custom_ops/ against the installed TensorFlow."""

import importlib.metadata
import importlib.util
import json
import os
import re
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
CUDA_SWITCH = "KERASNMT_CUDA"
BUILD_INFO = "build_info.json"
# Code for one architecture also runs on the later ones of its generation.
ARCHITECTURES = ("70", "75", "80", "90", "100", "120")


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


def find_nvcc() -> str | None:
    """None for a build without CUDA kernels."""
    wish = os.environ.get(CUDA_SWITCH) or "auto"
    if wish not in ("0", "1", "auto"):
        raise CompileError(f"{CUDA_SWITCH} must be 0, 1 or auto, got {wish}")
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
    nvcc = shutil.which(home) if "CUDA_HOME" in os.environ else shutil.which("nvcc")
    nvcc = nvcc or shutil.which(home)
    if wish == "1" and not nvcc:
        raise CompileError(f"{CUDA_SWITCH}=1, but nvcc is neither on the PATH nor at {home}")
    return None if wish == "0" else nvcc


def cuda_architectures(nvcc: str) -> list[str]:
    if chosen := os.environ.get(f"{CUDA_SWITCH}_ARCHITECTURES"):
        return chosen.replace(",", " ").split()
    known = subprocess.check_output([nvcc, "--list-gpu-arch"], text=True).split()
    return [each for each in ARCHITECTURES if f"compute_{each}" in known]


def nvcc_command(nvcc: str) -> list[str]:
    architectures = cuda_architectures(nvcc)
    newest = f"compute_{architectures[-1]}"
    return [
        *(nvcc, "-std=c++17", "-O3", "-I.", "-Xcompiler=-fPIC,-fvisibility=hidden"),
        *(f"-gencode=arch=compute_{each},code=sm_{each}" for each in architectures),
        f"-gencode=arch={newest},code={newest}",
    ]


def cuda_link_flags(nvcc: str) -> list[str]:
    """A private, static runtime needs no driver to load and cannot clash with TensorFlow's own."""
    # The nvcc on the PATH may be a wrapper, so it has to say where it lives.
    plan = [nvcc, "--dryrun", "-x", "cu", os.devnull]
    steps = subprocess.check_output(plan, stderr=subprocess.STDOUT, text=True)
    home = Path(re.findall(r"_HERE_=(.*)", steps)[0]).parent
    folders = [home / "lib64", home / "lib", *home.glob("targets/*/lib")]
    libraries = ["-lcudart_static", "-ldl", "-lrt", "-lpthread", "-Wl,--exclude-libs,ALL"]
    return [*(f"-L{folder}" for folder in folders), *libraries]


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
        advice = f" ({CUDA_SWITCH}=0 leaves out the CUDA kernels)" * ("cuda" in str(command))
        raise refusal(f"this command failed: {shlex.join(command)}{advice}")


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

        commands = {source: [*compiler, *flags] for source in ext.sources}
        link = [f"-L{tensorflow}", "-l:libtensorflow_framework.so.2"]
        if nvcc := find_nvcc():
            commands = {"custom_ops/cuda/gpu_ops.cc": [*compiler, *flags], **commands}
            kernels = map(str, sorted(Path("custom_ops/cuda").glob("*.cu")))
            commands |= dict.fromkeys(kernels, nvcc_command(nvcc))
            link += cuda_link_flags(nvcc)
        objects = {source: str(scratch / f"{source.replace('/', '_')}.o") for source in commands}
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            list(
                pool.map(
                    run, ([*c, "-c", name, "-o", objects[name]] for name, c in commands.items())
                )
            )
        run([*compiler, "-shared", *objects.values(), "-o", str(library), *link])
        write_build_info(library.parent)

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        write_build_info(Path("kerasnmt/ops"))


def write_build_info(folder: Path) -> None:
    distribution = importlib.metadata.packages_distributions()["tensorflow"][0]
    info = {"tensorflow": importlib.metadata.version(distribution), "cuda": ""}
    if nvcc := find_nvcc():
        release = re.findall(r"release ([\d.]+)", subprocess.check_output([nvcc, "-V"], text=True))
        targets = ", ".join(f"sm_{each}" for each in cuda_architectures(nvcc))
        info["cuda"] = f"CUDA {release[0]} for {targets} and PTX"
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
