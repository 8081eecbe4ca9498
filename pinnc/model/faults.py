"""Gives each fault its place, and gathers the faults of a file so that one pass reports them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from pinnc.diagnostics import Diagnostic, PinncError, SourceSpan, error
from pinnc.syntax import tree, unparse

MAX_REPORTED = 20
QUOTED_LENGTH = 40


class Fault(Exception):
    """A fault found by code that does not know its place. `located` adds that."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


def too_deep() -> Fault:
    return Fault(
        "this is nested too deeply once its abbreviations are written out", "write it as a flat sum or product"
    )


@contextmanager
def located(span: SourceSpan) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise error(fault.message, span, fault.hint) from None


def quoted(node: tree.Node) -> str:
    text = unparse(node)
    return f"`{text}`" if len(text) <= QUOTED_LENGTH else f"`{text[:QUOTED_LENGTH]}...`"


class Faults:
    """The faults so far. What depends on a faulty definition raises an empty `PinncError`, and is not reported."""

    def __init__(self) -> None:
        self.found: dict[Diagnostic, None] = {}

    def add(self, message: str, span: SourceSpan, hint: str) -> None:
        self.found[Diagnostic(message, span, hint)] = None

    @contextmanager
    def gathered(self, span: SourceSpan) -> Iterator[None]:
        try:
            with located(span):
                try:
                    yield
                except RecursionError:
                    raise too_deep() from None
        except PinncError as fault:
            self.found.update(dict.fromkeys(fault.diagnostics))
        if len(self.found) >= MAX_REPORTED:
            self.stop_if_any()

    def stop_if_any(self) -> None:
        if self.found:
            ordered = sorted(self.found, key=lambda fault: (fault.span.line, fault.span.column) if fault.span else ())
            raise PinncError(*ordered[:MAX_REPORTED])
