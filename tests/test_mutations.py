"""Damaged programs compile or get a diagnostic: never a traceback, and never a hang.

For a long run: python -m tests.test_mutations FIRST_SEED COUNT
"""

import collections
import random
import re
import signal
import sys
import traceback
from pathlib import Path

import pytest

import pinnc

ROOT = Path(__file__).parents[1]
FILES = [*sorted(ROOT.glob("problems/*.pinn")), *sorted(ROOT.glob("tests/bad/*.pinn"))]
TOKEN = re.compile(r'"[^"\n]*"|[0-9.]+(?:e-?[0-9]+)?i?|\w+|[<>]=|\n|\S')
PROGRAMS = [(path.parent, TOKEN.findall(re.sub("#.*\n", "\n", path.read_text(encoding="utf-8")))) for path in FILES]
WORDS = [*(word for _, words in PROGRAMS for word in words), *["1e300", "1e-300", "0", "inf", "99999", "'", "é"] * 40]
SECONDS = 20


def mutant(seed):
    """A shipped or a bad program with a few words or lines dropped, doubled, swapped or taken from another."""
    rng = random.Random(seed)
    folder, words = rng.choice(PROGRAMS)
    words = list(words)
    for _ in range(rng.randint(1, 4)):
        here, there, kind = rng.randrange(len(words)), rng.randrange(len(words)), rng.randrange(6)
        if kind == 0:
            words[here], words[there] = words[there], words[here]
        elif kind == 1:  # a like word keeps the syntax, and so reaches the later stages
            words[here] = next(w for w in iter(lambda: rng.choice(WORDS), "") if w.isalnum() == words[here].isalnum())
        elif kind == 2:
            words += ["\n", rng.choice(" ".join(rng.choice(PROGRAMS)[1]).split("\n")), "\n"]
        else:
            words[here : here + 1] = ([" "], [words[here]] * 2, [words[here], rng.choice(WORDS)])[kind - 3]
    return folder, " ".join(words).replace(" '", "'")


def outcome(seed):
    folder, text = mutant(seed)
    try:
        pinnc.parse(text, folder=folder).check()
    except pinnc.PinncError as refusal:
        assert str(refusal).startswith("<text>"), text
        return "refused"
    return "compiled"


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_a_mutant_compiles_or_is_refused(first):
    assert "refused" in {outcome(seed) for seed in range(first, first + 100)}


def test_some_mutants_get_through_every_stage():
    """About one in a hundred does, and each new program changes which."""
    assert "compiled" in map(outcome, range(1000))


if __name__ == "__main__":
    counts, (first, count) = collections.Counter(), map(int, sys.argv[1:])
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for seed in range(first, first + count):
        signal.alarm(SECONDS)
        try:
            counts[outcome(seed)] += 1
        except (Exception, KeyboardInterrupt):
            counts["failed"] += 1
            print(f"seed {seed}:", mutant(seed)[1], traceback.format_exc(limit=-6), sep="\n", flush=True)
    print(dict(counts))
