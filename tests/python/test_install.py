"""The package as users install it: in an environment of its own, outside the checkout, which is never activated."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import convkit
import numpy as np
import pytest

SOURCE = Path(__file__).parents[2]
BUILD = Path(convkit.__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


class Environment:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder, symlinks=True)
        (self.packages,) = folder.glob("lib/python3*/site-packages")

    def run(self, *command, **variables):
        kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
        done = subprocess.run(command, cwd=self.folder, env=kept | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def install(self, *arguments):
        self.run(*PIP, "--python", "bin/python", "install", *arguments)

    def check(self):
        package = self.packages / "convkit"
        assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
        code = "import convkit, importlib.metadata, numpy; x = numpy.ones((1, 2, 3))\n"
        code += "print(convkit.conv(x, x).item(), importlib.metadata.version('convkit'))"
        assert self.run("bin/python", "-c", code).split() == ["6.0", convkit.__version__]
        for program in ("bin/convkit", "_native.abi3.so"):
            assert f"libconvkit.so.0 => {package}/" in self.run("ldd", package / program)
        cases = package / "cases/resnet50.csv"
        options = "--device cpu --batch 1 --match rn50_res5_reduce --repeats 1 -o -"
        assert ",convkit,default,ok," in self.run("bin/convkit", "bench", cases, *options.split())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel of the files that are compiled already, installed with no download."""
    for tool in ("pip", "scikit_build_core"):
        pytest.importorskip(tool)
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    settings = f"-Ccmake.source-dir={SOURCE}/tests/python/built", f"-Ccmake.define.BUILT={BUILD}"
    environment.run(*PIP, "wheel", "--no-build-isolation", "--no-deps", *settings, SOURCE)
    (wheel,) = environment.folder.glob("convkit-*-cp310-abi3-*.whl")
    environment.install("--no-deps", wheel)
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (environment.packages / folder.name).symlink_to(folder)
    return environment


def test_wheel(installed):
    installed.check()


def test_the_readmes_example_runs_from_the_wheel(installed):
    torch = pytest.importorskip("torch")
    example = re.search("```python\n(.*?)```", (SOURCE / "README.md").read_text(), re.DOTALL)[1]
    proof = f"assert model[0].weight.grad.any() and convkit.__file__.startswith('{installed.packages}')"
    borrow = f"import sys; sys.path.append('{Path(torch.__file__).parents[1]}')"
    installed.run("bin/python", "-c", "\n".join((borrow, example, proof)))


def test_the_wheel_has_all_sources_and_the_builds_peers(installed):
    package, sources = installed.packages / "convkit", SOURCE / "python/convkit"
    files = [path.relative_to(sources) for path in sources.rglob("*.*") if path.suffix != ".pyc"]
    assert [file for file in files if not (package / file).exists()] == []

    def peers(command):
        lines = installed.run(command, "info").splitlines()
        return [line for line in lines if any(peer in line for peer in ("onednn", "cudnn", "cublas"))]

    assert peers("bin/convkit") == peers(BUILD / "bin/convkit") != []


def test_the_command_looks_for_nvidias_libraries_in_its_environment(installed):
    folder = installed.packages / "nvidia/cudnn/lib"
    folder.mkdir(parents=True)
    assert f"trying file={folder}/" in installed.run("bin/convkit", "info", LD_DEBUG="libs")


def test_the_library_finds_nvrtc_in_its_environment(installed, tmp_path):
    twin = BUILD / "tests/twin/lib"
    compilers = list(twin.glob("libnvrtc.so.*"))
    if not compilers:
        pytest.skip("needs the host twin, which `make test` builds")
    folder = installed.packages / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (folder / compilers[0].name).write_bytes(compilers[0].read_bytes())
    (tmp_path / "libcuda.so.1").symlink_to(twin / "libcuda.so.1")
    # Past the loader's cache, which may know a toolkit's NVRTC.
    loader = next(
        word for word in installed.run("ldd", "bin/python").split() if word.startswith("/") and "/ld-" in word
    )
    code = "import convkit._plans; convkit._plans.context('cuda:0'); print(open('/proc/self/maps').read())"
    maps = installed.run(loader, "--inhibit-cache", "bin/python", "-c", code, LD_LIBRARY_PATH=str(tmp_path))
    assert f"{folder}/libnvrtc" in maps


@pytest.mark.from_source
@pytest.mark.parametrize("origin", ["checkout", "sdist", "git"])
def test_install_from_source(origin, tmp_path):
    environment = Environment(tmp_path)
    if origin == "sdist":
        pytest.importorskip("build.__main__")
        environment.run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, SOURCE)
        environment.install(*tmp_path.glob("convkit-*.tar.gz"))
    else:
        environment.install(f"git+{SOURCE.as_uri()}" if origin == "git" else SOURCE)
    environment.check()
