"""What a thread is doing, in the user's words. It is read off the stack, so no stage has to announce itself."""

import sys
import threading
import traceback

IMPORTING = "importing libraries"
# By the start of a module's name. The first that is anywhere on the stack counts, so callees come before callers.
ACTIVITIES = (
    (("importlib._bootstrap", "_frozen_importlib"), IMPORTING),
    (("jax._src.compiler", "jax._src.interpreters"), "compiling"),
    (("pinnc.runtime.processes",), "exchanging with the other processes"),
    (("pinnc.shapefiles",), "reading the geometry file"),
    (("pinnc.datafile",), "reading the data"),
    (("pinnc.geometry",), "working on the geometry"),
    (("pinnc.linear",), "factoring"),
    (("pinnc.diagnose",), "looking for the cause of the failure"),
    (("pinnc.estimate", "pinnc.train.conclusion"), "estimating the error"),
    (("pinnc.train",), "training"),
    (("pinnc.results.opening",), "opening the earlier run"),
    (("pinnc.results.pictures",), "drawing"),
    (("pinnc.codegen",), "generating code"),
    (("pinnc.plan",), "planning"),
    (("pinnc.derive",), "deriving"),
    (("pinnc.model", "pinnc.syntax"), "reading the problem"),
)
OTHERWISE = "preparing"


def activity_of(thread: threading.Thread) -> str:
    top = sys._current_frames().get(thread.ident or 0)
    modules = {str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(top)} if top else set()
    return next((words for starts, words in ACTIVITIES if any(one.startswith(starts) for one in modules)), OTHERWISE)
