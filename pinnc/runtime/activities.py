"""What a thread is doing, in the user's words. It is read off the stack, so no stage has to announce itself."""

import gc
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

_reading = threading.Lock()


def activity_of(thread: threading.Thread) -> str:
    modules = _modules_on_stack(thread)
    return next((words for starts, words in ACTIVITIES if any(one.startswith(starts) for one in modules)), OTHERWISE)


def _modules_on_stack(thread: threading.Thread) -> set[str]:
    """In Python 3.11 a collection may begin while a frame is read, and let the thread run on and free that frame."""
    with _reading:
        collects = gc.isenabled()
        try:
            gc.disable()
            top = sys._current_frames().get(thread.ident or 0)
            return {str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(top)} if top else set()
        finally:
            if collects:
                gc.enable()
