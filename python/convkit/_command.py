"""The `convkit` console command, which hands over to the program in the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # pip puts NVRTC, cuDNN and cuBLAS where the loader does not look. The user's own choice comes first.
    folders = [os.environ.get("LD_LIBRARY_PATH", "")]
    folders += (str(folder) for entry in sys.path for folder in sorted(Path(entry).absolute().glob("nvidia/*/lib")))
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin/convkit", ["convkit", *sys.argv[1:]])
