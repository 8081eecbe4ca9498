"""Random operators, conditions and costs."""

import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.derive import derive, verify
from pinnc.model.nodes import substitute
from tests.derive.stating import DISK, OPTIMALITY, SQUARE, TIME, derived, stated

WEIGHTS = st.sampled_from(["2", "(-3)", "x1", "(1 + x2^2)", "(x1*x2 - 2)"])
SLOPES = st.lists(st.sampled_from(["x1", "x2"]), max_size=3).map(lambda axes: "_" + "".join(axes) if axes else "")
TERMS = st.one_of(
    st.builds("{}*{}{}".format, WEIGHTS, st.sampled_from("yz"), SLOPES),
    st.builds("div({}*grad({}))".format, WEIGHTS, st.sampled_from("yz")),
)
OPERATORS = st.lists(TERMS, min_size=1, max_size=3).map(" + ".join)


@settings(max_examples=8)
@given(OPERATORS, OPERATORS)
def test_the_adjoint_satisfies_the_identity_of_inner_products(first, second):
    """<Lv, w> = <v, L*w> in exact arithmetic, for polynomials that vanish on the boundary to a high order."""
    system = derived(
        f"{SQUARE}field y, z; control u; minimize int(u^2); lap(lap(y)) + {first} = u; lap(lap(z)) + {second} = 0; "
        "(y, z) = 0 on boundary; dn((y, z)) = 0 on boundary"
    )
    x1, x2 = system.coordinates
    bump = (x1 * (1 - x1) * x2 * (1 - x2)) ** 2
    shapes = {"y": 1 + x1, "z": x2**2 - 3, "p1": 2 - x1 * x2, "p2": x1**2 + x2}
    functions = {function.applied: sympy.expand(bump * shapes[function.name]) for function in system.functions}
    sides = {equation.label: substitute(equation.lhs, functions) for equation in system.equations}

    def product(label, name):
        terms = (sympy.Poly(sides[label], x1, x2) * sympy.Poly(bump * shapes[name], x1, x2)).terms()
        return sum(coefficient / ((i + 1) * (j + 1)) for (i, j), coefficient in terms)

    assert product("interior", "p1") + product("interior 2", "p2") == product("adjoint y", "y") + product(
        "adjoint z", "z"
    )


def chosen(*options):
    return st.sampled_from(options)


DIFFUSIONS = chosen("lap(y)", "div((2 + x1^2)*grad(y))", "div((1 + y^2)*grad(y))", "(3 + sin(y))*lap(y)")
REACTIONS = chosen("x1*y_x2", "y*y_x1", "y^3", "exp(y)*x2", "norm(grad(y))^2", "y*int(y)", "max(y, 0)^2", "u*y")
CONDITIONS = chosen("y = x1", "y = g", "dn(y) = g", "dn(y) + y^4 = 0", "(2 + x2^2)*dn(y) = g*y", "y + y^3 = sin(g)")
COSTS = chosen(
    "int((y - x1)^2)",
    "int(y^4 where x1 < 0.7)",
    "int(norm(grad(y))^2)",
    "int(cos(y) on boundary)",
    "int(y*u)",
    "(int(y) - 1)^2",
    "int(abs(u))/10",
)


@settings(max_examples=12)
@given(
    chosen(SQUARE, DISK, "domain (x1, x2) in polygon((0, 0), (2, 0), (0.5, 1)); "),
    st.booleans(),
    DIFFUSIONS,
    st.lists(REACTIONS, min_size=1, max_size=2),
    st.tuples(CONDITIONS, CONDITIONS),
    st.lists(COSTS, min_size=1, max_size=3),
    chosen("", " in [-1, 2]", " in [0, inf]"),
    chosen("", "; int(u) <= 1", "; int(y^2) = 1"),
)
def test_a_random_problem_passes_verification(domain, evolves, diffusion, reactions, conditions, costs, bounds, extra):
    problem = stated(
        f"{domain}{TIME * evolves}field y; control u{bounds}; control g on boundary; "
        f"minimize int(u^2) + int(g^2 on boundary) + {' + '.join(costs)}{' + int(y^2 at t = 2)' * evolves}; "
        f"{'y_t ' * evolves}- {diffusion} + {' + '.join(reactions)} = u; "
        f"{conditions[0]} on boundary where x1 < 0.6; {conditions[1]} on boundary where x1 >= 0.6"
        f"{'; y = 1 at t = 0' * evolves}{extra}"
    )
    verification = verify(problem, derive(problem, OPTIMALITY))
    assert verification.passed, str(verification)
