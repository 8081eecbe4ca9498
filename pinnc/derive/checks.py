"""The result of a verification."""

from dataclasses import dataclass

from pinnc.diagnostics import printable

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Check:
    subject: str
    discrepancy: float  # relative
    tolerance: float = TOLERANCE

    @property
    def passed(self) -> bool:
        return self.discrepancy <= self.tolerance


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return all(check.passed for check in self.checks)

    def __str__(self) -> str:
        if not self.checks:
            return "nothing was checked: the equations are solved as they were stated"
        lines = [
            f"{'ok' if check.passed else 'FAILED':6}  {check.discrepancy:7.1e}  {printable(check.subject)}"
            for check in self.checks
        ]
        failed = sum(not check.passed for check in self.checks)
        verdict = f"{failed} of {len(lines)} checks failed" if failed else f"all {len(lines)} checks passed"
        return "\n".join([*lines, f"{verdict}; each number is a relative discrepancy"])
