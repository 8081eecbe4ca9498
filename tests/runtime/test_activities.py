"""Reading what another thread is doing."""

import gc
import threading
import traceback

from pinnc.runtime.activities import OTHERWISE, activity_of


def test_nothing_is_collected_while_a_stack_is_read(monkeypatch):
    walk, collecting = traceback.walk_stack, []
    monkeypatch.setattr(traceback, "walk_stack", lambda top: collecting.append(gc.isenabled()) or walk(top))
    assert activity_of(threading.current_thread()) == OTHERWISE
    assert collecting == [False] and gc.isenabled()
