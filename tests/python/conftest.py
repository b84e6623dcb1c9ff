import os
import tempfile

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Set before any context or OpenMP starts. Threads that spin would starve the tests' other processes.
_cache = tempfile.TemporaryDirectory(prefix="convkit-")
os.environ["CONVKIT_CACHE_DIR"] = _cache.name
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
for steering in ("CONVKIT_ALGO", "CONVKIT_FIND_MODE", "CONVKIT_LOG"):
    os.environ.pop(steering, None)


def pytest_unconfigure():
    _cache.cleanup()
