"""Compiles the ops in custom_ops/ against the installed TensorFlow."""

import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

SWITCH = "KERASNMT_STANDARD_OPS_ONLY"
CUDA_SWITCH = "KERASNMT_CUDA"
OPS = Path("kerasnmt/ops")
LIBRARY, BUILD_INFO = "libkerasnmt_ops.so", "build_info.json"
BUNDLED = {"Highway": "external/highway", "oneDNN": "external/onednn_async/include"}
# Code for one architecture also runs on the later ones of its generation.
ARCHITECTURES = ("70", "75", "80", "90", "100", "120")
# Each manylinux_2_N that promises a newer libstdc++, with its GLIBCXX_3.4.N and CXXABI_1.3.N.
MANYLINUX = ((27, 24, 11), (31, 28, 12), (34, 29, 13), (35, 30, 13), (39, 33, 15))


class ToolFailed(Exception):
    """A compiler or linker failed. The message is one line."""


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


def run(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    except OSError as error:
        raise ToolFailed(f"{command[0]} does not start ({error.strerror})") from error
    if done.returncode:
        print(shlex.join(command), done.stdout, sep="\n", file=sys.stderr)
        errors = re.findall(r".*(?:error|fatal).*", done.stdout) or done.stdout.strip().splitlines()
        cause = " ".join(errors[0].split())[:200] if errors else f"status {done.returncode}"
        raise ToolFailed(f"{command[0]} failed ({cause})")
    return done.stdout


def cuda_wish() -> str:
    wish = os.environ.get(CUDA_SWITCH) or "auto"
    if wish not in ("0", "1", "auto"):
        raise CompileError(f"{CUDA_SWITCH} must be 0, 1 or auto, got {wish}")
    return wish


def find_nvcc() -> str | None:
    """None for a build without CUDA kernels."""
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
    nvcc = shutil.which(home) if "CUDA_HOME" in os.environ else shutil.which("nvcc")
    nvcc = nvcc or shutil.which(home)
    if cuda_wish() == "1" and not nvcc:
        raise CompileError(f"{CUDA_SWITCH}=1, but nvcc is neither on the PATH nor at {home}")
    return str(nvcc) if nvcc and cuda_wish() != "0" else None


def ask_nvcc(nvcc: str, question: list[str], answer: str) -> list[str]:
    if found := re.findall(answer, run([nvcc, *question])):
        return found
    raise ToolFailed(f"{nvcc} gave no answer to {question[0]}")


def cuda_architectures(nvcc: str) -> list[str]:
    if chosen := os.environ.get(f"{CUDA_SWITCH}_ARCHITECTURES", "").replace(",", " ").split():
        return chosen
    known = ask_nvcc(nvcc, ["--list-gpu-arch"], rf"compute_({'|'.join(ARCHITECTURES)})\b")
    return [each for each in ARCHITECTURES if each in known]


def nvcc_command(nvcc: str, architectures: list[str]) -> list[str]:
    newest = f"compute_{architectures[-1]}"
    return [
        *(nvcc, "-std=c++17", "-O3", "-I.", "-Xcompiler=-fPIC,-fvisibility=hidden"),
        *(f"-gencode=arch=compute_{each},code=sm_{each}" for each in architectures),
        f"-gencode=arch={newest},code={newest}",
    ]


def cuda_link_flags(nvcc: str) -> list[str]:
    """A private, static runtime needs no driver to load and cannot clash with TensorFlow's own."""
    # The nvcc on the PATH may be a wrapper, so it has to say where it lives.
    home = Path(ask_nvcc(nvcc, ["--dryrun", "-x", "cu", os.devnull], r"_HERE_=(.*)")[0]).parent
    folders = [home / "lib64", home / "lib", *home.glob("targets/*/lib")]
    libraries = ["-lcudart_static", "-ldl", "-lrt", "-lpthread", "-Wl,--exclude-libs,ALL"]
    return [*(f"-L{folder}" for folder in folders), *libraries]


def find_tensorflow() -> Path:
    # Importing TensorFlow only to ask for its folder would add seconds to every build.
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise refusal("TensorFlow is not installed in the build environment")
    return Path(spec.origin).parent


def obstacle(tensorflow: Path) -> str | None:
    """Why no compiler could build the ops here."""
    if sys.platform != "linux":
        return f"they build on Linux only, and this is {sys.platform}"
    # The Arm wheel has the headers of another oneDNN elsewhere, but exports none of its functions.
    for name, folder in BUNDLED.items():
        if not (tensorflow / "include" / folder).is_dir():
            return f"this TensorFlow for {platform.machine()} has no {name} that they can use"
    return None


class Toolchain:
    """Makes the library. Its methods raise ToolFailed."""

    def __init__(self, tensorflow: Path, scratch: Path, library: Path) -> None:
        self.tensorflow, self.scratch, self.library = tensorflow, scratch, library
        self.compiler = find_compiler()
        include = tensorflow / "include"
        self.cxx = [
            *self.compiler,
            *("-std=c++17", "-O3", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", "-Wall", "-I."),
            *("-D_GLIBCXX_USE_CXX11_ABI=1", "-DEIGEN_MAX_ALIGN_BYTES=64"),
            *(f"-isystem{include / folder}" for folder in ("", *BUNDLED.values())),
            *shlex.split(os.environ.get("CXXFLAGS", "")),
        ]

    def compile(self, commands: dict[str, list[str]]) -> list[str]:
        """Compiles each source with its command, and returns the object files."""

        def make(source: str) -> str:
            target = str(self.scratch / f"{'_'.join(Path(source).parts[-3:])}.o")
            print(run([*commands[source], "-c", source, "-o", target]), end="", file=sys.stderr)
            return target

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            return list(pool.map(make, commands))

    def link(self, inputs: list[str]) -> None:
        # Last, because TensorFlow also exports the functions of its own CUDA runtime.
        framework = [f"-L{self.tensorflow}", "-l:libtensorflow_framework.so.2"]
        run([*self.compiler, "-shared", "-o", str(self.library), *inputs, *framework])

    def link_with_cuda(self, nvcc: str, objects: list[str]) -> str:
        """Returns what the kernels were built for."""
        release = ask_nvcc(nvcc, ["-V"], r"release ([\d.]+)")[0]
        try:
            architectures, flags = cuda_architectures(nvcc), cuda_link_flags(nvcc)
            kernels = map(str, sorted(Path("custom_ops/cuda").glob("*.cu")))
            commands = dict.fromkeys(kernels, nvcc_command(nvcc, architectures))
            gpu_objects = self.compile({"custom_ops/cuda/gpu_ops.cc": self.cxx, **commands})
            self.link([*objects, *gpu_objects, *flags])
        except ToolFailed as error:
            raise ToolFailed(f"with CUDA {release}, {error}") from error
        return f"CUDA {release} for {', '.join(f'sm_{each}' for each in architectures)} and PTX"

    def build(self, sources: list[str]) -> dict[str, str]:
        """Returns what build_info.json says of CUDA."""
        nvcc, info = find_nvcc(), {}
        # TensorFlow's headers take far longer to compile than the ops, so those read them once.
        ops = [each for each in sources if Path(each).parent.name == "custom_ops"]
        together = self.scratch / "all_ops.cc"
        together.write_text("".join(f'#include "{each}"\n' for each in ops))
        kernels = [each for each in sources if each not in ops]
        objects = self.compile(dict.fromkeys([str(together), *kernels], self.cxx))
        if nvcc:
            try:
                return {"cuda": self.link_with_cuda(nvcc, objects)}
            except ToolFailed as error:
                info = leave_out("cuda", str(error))
        self.link(objects)
        return info


def leave_out(part: str, cause: str) -> dict[str, str]:
    """pip hides what a build prints, so the package repeats the cause from build_info.json."""
    if cuda_wish() == "1":
        raise CompileError(f"{CUDA_SWITCH}=1, but the CUDA kernels cannot be built: {cause}")
    name = {"ops": "compiled ops", "cuda": "CUDA kernels"}[part]
    print(f"warning: kerasnmt is built without the {name}: {cause}", file=sys.stderr)
    return {f"{part}_left_out": cause}


class BuildOps(build_ext):
    """Builds a TensorFlow op library, which is not a Python extension module."""

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split(".")).with_suffix(".so"))

    def build_extensions(self) -> None:
        tensorflow, scratch = find_tensorflow(), Path(self.build_temp)
        library = Path(self.build_lib, OPS, LIBRARY)
        for folder in (scratch, library.parent):
            folder.mkdir(parents=True, exist_ok=True)
        library.unlink(missing_ok=True)
        distribution = importlib.metadata.packages_distributions()["tensorflow"][0]
        info = {"tensorflow": importlib.metadata.version(distribution), "cuda": ""}
        if cause := obstacle(tensorflow):
            info |= leave_out("ops", cause)
        else:
            try:
                info |= Toolchain(tensorflow, scratch, library).build(self.extensions[0].sources)
            except ToolFailed as error:
                raise refusal(str(error)) from error
        library.with_name(BUILD_INFO).write_text(json.dumps(info))

    def copy_extensions_to_source(self) -> None:
        for name in (LIBRARY, BUILD_INFO):
            (OPS / name).unlink(missing_ok=True)
            if (built := Path(self.build_lib, OPS, name)).exists():
                shutil.copy(built, OPS / name)


def manylinux(library: Path) -> str | None:
    """The oldest tag that covers the library's versioned symbols, if this machine has that tag."""
    content, (libc, version) = library.read_bytes(), platform.libc_ver()
    if libc != "glibc":
        return None
    needs = [
        max(map(int, re.findall(rb"\0%s\.(\d+)" % family, content)), default=0)
        for family in (rb"GLIBC_2", rb"GLIBCXX_3\.4", rb"CXXABI_1\.3")
    ]
    for promised in MANYLINUX:
        if all(need <= most for need, most in zip(needs[1:], promised[1:], strict=True)):
            minor = max(needs[0], promised[0])
            return f"manylinux_2_{minor}" if minor <= int(version.split(".")[1]) else None
    return None


class Wheel(bdist_wheel):
    """The library uses nothing of Python's, so one wheel serves every version."""

    def get_tag(self) -> tuple[str, str, str]:
        system = super().get_tag()[2]
        library = Path(self.bdist_dir or "", OPS, LIBRARY)
        if library.exists() and not self.plat_name_supplied:
            system = system.replace("linux", manylinux(library) or "linux")
        return "py3", "none", system


def extensions() -> list[Extension]:
    if os.environ.get(SWITCH, "0") not in ("", "0"):
        return []
    # The files that include TensorFlow's headers take longest, so they start first.
    sources = [
        *sorted(Path("custom_ops").glob("*.cc")),
        *sorted(Path("custom_ops/cpu").glob("*.cc")),
    ]
    return [Extension("kerasnmt.ops.libkerasnmt_ops", [str(source) for source in sources])]


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildOps, "bdist_wheel": Wheel})
