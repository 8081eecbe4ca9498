"""The name that `eigenvalue` declares. It is lowered as each mode's own, and spread into a vector where one is read."""

import sympy

from pinnc.diagnostics import error
from pinnc.model.calculus import holds_function
from pinnc.model.limits import MAX_MODES
from pinnc.model.nodes import substitute
from pinnc.model.operands import Operands
from pinnc.model.scope import Scope, Spectrum
from pinnc.model.tensors import Tensor, component_names, tensor
from pinnc.syntax import tree

MODE = "mode"


def eigenvalue_in(program: tree.Program) -> tree.Eigenvalue | None:
    return next((one for one in program.statements if isinstance(one, tree.Eigenvalue)), None)


def declared(lowering: Operands, node: tree.Eigenvalue) -> Spectrum:
    name, first = node.name.text, eigenvalue_in(lowering.scope.program)
    if first and first is not node:
        raise error(
            "there is a second `eigenvalue`", node.span, f"keep one; for more modes write `{first.name.text}[5]`"
        )
    own = sympy.Symbol(name, real=True)
    if node.size is None:
        return Spectrum(own, (own,), node.span)
    if not 1 <= (count := lowering.integer(node.size)) <= MAX_MODES:
        raise error(f"a problem has 1 to {MAX_MODES} modes", node.size.span, "change the number")
    if clash := lowering.scope.names.declared.get(MODE):
        raise error(f"`{MODE}` is the coordinate that chooses a mode", clash.name.span, "choose another name")
    return Spectrum(own, tuple(sympy.Symbol(part, real=True) for part in component_names(name, (count,))), node.span)


def spread(scope: Scope, value: Tensor) -> Tensor:
    """A scalar in the eigenvalue, with no field beside it, has an entry for each mode."""
    if not (spectrum := scope.spectrum) or not spectrum.is_vector or value.ndim:
        return value
    if spectrum.own not in value.item().free_symbols or holds_function(scope, value.item()):
        return value
    return tensor([substitute(value.item(), {spectrum.own: entry}) for entry in spectrum.entries])
