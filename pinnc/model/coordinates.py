"""Lowers the `coordinates` statement to the symmetry of the domain."""

from pinnc.diagnostics import error, suggest
from pinnc.geometry import Symmetry
from pinnc.geometry.body import SLACK
from pinnc.model.faults import Fault
from pinnc.model.scope import CoordinateFrame
from pinnc.syntax import tree

HOOPS = {"cartesian": 0, "cylindrical": 1, "spherical": 2}
_FORMS = "write `coordinates cylindrical(r)`, `coordinates spherical(r)` or `coordinates cartesian`"
_ANGLES = ("theta", "phi", "θ", "φ", "ϕ")


def lower_symmetry(frame: CoordinateFrame, node: tree.Coordinates) -> Symmetry | None:
    system, names = node.system.text, [x.name for x in frame.space]
    if system not in HOOPS:
        raise error(f"there are no `{system}` coordinates", node.system.span, suggest(system, HOOPS) or _FORMS)
    if len(node.radii) != min(HOOPS[system], 1):
        raise Fault(f"`{system}` takes {'one coordinate, the radius' if HOOPS[system] else 'no coordinate'}", _FORMS)
    if not node.radii:
        return None
    (radius,) = node.radii
    if radius.text not in names:
        hint = f"declare the radius by its own name, as in `domain {radius.text} in [0, 1]`"
        raise error(f"`{radius.text}` is not a scalar coordinate of space", radius.span, hint)
    radial, others = names.index(radius.text), set(names) - {radius.text}
    if len(names) + HOOPS[system] > 3 or not others.isdisjoint(_ANGLES):
        kept = f"`{radius.text}`" + (" and the position along the axis" if system == "cylindrical" else "")
        hint = "for a solution that depends on an angle, use Cartesian coordinates on a `disk` or a `ball`"
        raise Fault(f"`{system}` states a symmetry, which leaves no coordinate of space but {kept}", hint)
    lower, upper = frame.bounds[radial]
    if lower < -SLACK * upper:
        hint = f"state only the part where `{radius.text}` is at least 0; cut a shape with `& box(...)`"
        raise error(f"a radius cannot be negative, and `{radius.text}` reaches {lower:g}", radius.span, hint)
    if radial in frame.domain.periodic:
        raise error("a radius cannot be periodic", radius.span, f"remove `{radius.text}` from `periodic`")
    return Symmetry(radial, HOOPS[system])
