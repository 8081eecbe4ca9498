import gc
import math
import os

import pytest
from hypothesis import HealthCheck, settings

from pinnc.networks.kernels import QUICK_COMPILING
from pinnc.runtime import timekeeper
from pinnc.runtime.monitor import Monitor

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(50_000, 20, 100)  # as the commands do

# Only the kernels run long enough to be worth optimizing, and they say so themselves. Child processes read this too.
FLAGS = QUICK_COMPILING | {"xla_backend_optimization_level": 0, "xla_cpu_multi_thread_eigen": False}
os.environ["XLA_FLAGS"] = " ".join(f"--{name}={value}".lower() for name, value in FLAGS.items())

SECONDS_A_STEP = 2e-3


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def own_ledger(tmp_path_factory):
    """The tests' output stays out of the user's list of files that pinnc wrote."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True, scope="session")
def counted_clock():
    """A solve's seconds are counted from its work and its steps, so that it ends alike on any machine."""

    def spent(monitor, work, since):
        monitor.work += work

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Monitor, "seconds", property(lambda own: own.work / own.rate + SECONDS_A_STEP * own.steps))
        patch.setattr(Monitor, "spent", spent)
        patch.setattr(timekeeper, "GRACE_SECONDS", math.inf)
        patch.setattr(timekeeper, "SIGNAL_SECONDS", math.inf)
        yield
