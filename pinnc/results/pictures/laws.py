"""An unknown law along its argument, with its band, and the values that the solution did not visit."""

from pinnc.model.nodes import LawAt
from pinnc.results.pictures import fields
from pinnc.results.pictures.canvas import Picture, legend
from pinnc.results.pictures.solved import Solved
from pinnc.results.pictures.views import View

SHOWN = 0.01  # of the range: a shorter stretch that was not visited is not marked


def law(solution: Solved, text: str) -> Picture | None:
    quantity = solution.quantity(text)
    (lower,), (upper,) = quantity.problem.domain.lower, quantity.problem.domain.upper
    names = {node.symbol.name for part in quantity.components.flat for node in part.atoms(LawAt)}
    visited = [ends for name, ends in solution.verdict.visited.items() if name in names]
    low, high = max((ends[0] for ends in visited), default=lower), min((ends[1] for ends in visited), default=upper)
    if picture := fields.field(View(quantity, {}, deviations=solution.verdict.deviations, known=(low, high))):
        panel = picture.axes[0]
        unseen = [ends for ends in ((lower, low), (high, upper)) if ends[1] - ends[0] > SHOWN * (upper - lower)]
        for index, ends in enumerate(unseen):
            panel.axvspan(*ends, color="0.9", zorder=0, label="" if index else "not visited")
            legend(panel)
    return picture
