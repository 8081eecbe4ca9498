"""The `solver` block and its overrides."""

import pytest

from pinnc.diagnostics import PinncError
from pinnc.model import lower, read_settings, resolve_settings
from pinnc.spec import Choice, Settings
from tests.model.texts import PLATE, program

TEXT = PLATE + "param eps = 0.5\nlet twice = 2*eps\nwall: v = 0 on boundary\n"


def settings(block="", *overrides, read=resolve_settings, **params):
    tree = program(TEXT + "solver {\n" + block + "\n}\n")
    return read(tree, overrides, lower(tree, ".", params))


def test_defaults():
    assert settings() == Settings() == settings("weights = csa\noptimizer = auto\nformulation = optimality")


def test_every_key():
    block = """
        formulation = penalty(pde = 10)
        network = resmnet(depth = 2, activation = sin)
        network v = mlp(width = 2^3)
        features = fourier
        features u = two_scale(center = (1, eps))
        small = eps
        continuation = geometric(start = twice)
        weights = uniform
        balance = fixed(boundary = 100, wall = 3)
        points = fixed(interior = 1e3)
        refine = rar(add = 5)
        optimizer = adam(rate = 0.01), lbfgs, gauss_newton
        correction = none
        precision = float32
        tol = 0
        time = 5*60
        seed = 7
    """
    narrow = Choice("mlp", {"width": 8, "depth": 4, "activation": "tanh"})
    assert settings(block, eps=0.25) == Settings(
        formulation=Choice("penalty", {"pde": 10}),
        network=Choice("resmnet", {"width": 64, "depth": 2, "activation": "sin"}),
        networks={"v[1]": narrow, "v[2]": narrow},
        features=Choice("fourier", {"count": 32, "scale": 2}),
        function_features={"u": Choice("two_scale", {"gamma": -1, "center": (1, 0.25)})},
        small=Choice("param", {"name": "eps"}),
        continuation=Choice("geometric", {"start": 0.5, "factor": 4}),
        weights=Choice("uniform"),
        balance=Choice("fixed", {"boundary": 100, "wall": 3}),
        points=Choice("fixed", {"interior": 1000}),
        refine=Choice("rar", {"every": 1000, "add": 5}),
        optimizer=(
            Choice("adam", {"steps": 10_000, "rate": 0.01}),
            Choice("lbfgs", {"steps": 1000}),
            Choice("gauss_newton", {"steps": None}),
        ),
        correction=Choice("none"),
        precision="float32",
        tol=0,
        time=300,
        seed=7,
    )


def test_patches_are_automatic_unless_sized():
    assert settings("network = patches").network == Choice("patches", {"count": None, "width": None})
    sized = settings("network = patches(count = 256, width = 4)\noptimizer = gauss_newton\nnetwork u = auto")
    assert sized.network == Choice("patches", {"count": 256, "width": 4})


@pytest.mark.parametrize(
    ("block", "override", "message"),
    [
        ("", "network=patches(count = 0)", "from 1 to 256"),
        ("", "network=patches(count = 257)", "from 1 to 256"),
        ("", "network=patches(width = 3)", "from 4 to 2,000"),
        ("", "network=patches(width = 2001)", "from 4 to 2,000"),
        ("", "network u=patches", "for one function.*hint: .*without `u`"),
        ("network = patches", "network u=mlp", "`u` cannot have a network of its own"),
        ("network = patches", "optimizer=gauss_newton(steps = 5), lbfgs", "`lbfgs` cannot train.*hint: .*gauss_newton"),
    ],
)
def test_patches_are_refused_where_they_cannot_serve(block, override, message):
    with pytest.raises(PinncError, match=f"(?s)^--solver:1:.*{message}"):
        settings(block, override)


def test_the_last_override_wins():
    assert settings("seed = 1\ntol = 0.5", "seed=2", "seed = 3") == Settings(seed=3, tol=0.5)


def test_names_are_checked_only_once_the_problem_is_derived():
    assert settings("network p = mlp", read=read_settings) == Settings()
    with pytest.raises(PinncError, match="`p` is not an unknown function"):
        settings("network p = mlp")


@pytest.mark.parametrize(
    "override",
    ["epochs=1", "seed=-1", "seed=0.5", "time=0", "tol=x", "tol u=1", "tol=1,2", "optimizer=auto,adam", "small=twice"],
)
def test_a_bad_override_is_placed_at_its_flag(override):
    with pytest.raises(PinncError, match=r"^--solver:1:\d+: error"):
        settings("", override)
