"""The manual's problems, commands, Python and links are right."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from pygments.token import Error

import pinnc
from pinnc.cli import commands
from pinnc.diagnostics import Source
from pinnc.model.settings import ACTIVATIONS, CHOICES, KEYS
from pinnc.syntax import format_source
from pinnc.syntax.highlight import PinnLexer
from tests.cli.invoking import invoke

ROOT = Path(__file__).parents[1]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("*.md"))}
PAGES |= {f"docs/{path.name}": path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md"))}
FENCE = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    """A fenced block. It is a file if the text before it ends in the file's name and a colon."""

    page: str
    line: int
    file: str | None
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(page, text.count("\n", 0, found.start(2)) + 1, *found.groups())
    for page, text in PAGES.items()
    for found in FENCE.finditer(text)
]


def blocks(*languages):
    return [block for block in BLOCKS if block.language in languages]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", PAGES[page])


def calls(block):
    """The words of each pinnc command, and the file that its output is sent to."""
    for line in block.text.replace("\\\n", " ").splitlines():
        if found := re.fullmatch(r"(?:\$ )?(?:pinnc|\./run) (.*?)(?: > (\S+))?", line):
            yield shlex.split(found[1], comments=True), found[2]


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Goes to an empty folder, and saves a page's files there, with the shipped parts that it names."""
    monkeypatch.chdir(tmp_path)

    def save(page):
        for name, text in pinnc.example_data().items():
            if name.endswith(".step") and f"pinnc examples {name}" in PAGES[page]:
                Path(name).write_text(text, encoding="utf-8")
        for block in BLOCKS:
            if block.page == page and block.file:
                Path(block.file).write_text(block.text, encoding="utf-8")

    return save


@pytest.mark.parametrize("block", blocks("pinn"), ids=str)
def test_a_problem_checks_and_is_tidy_and_can_be_highlighted(block, enter):
    enter(block.page)
    problem = pinnc.parse(block.text)
    problem.check()
    assert problem.lowered.minimize is None or problem.derive().verify().passed
    assert format_source(Source(str(block), block.text)) == block.text
    assert Error not in dict(PinnLexer().get_tokens(block.text))


@pytest.mark.parametrize("block", blocks("sh"), ids=str)
def test_the_commands_take_these_options(block):
    for (name, *words), _ in calls(block):
        if not name.startswith("-"):
            commands.commands[name].make_context(name, words)


@pytest.mark.parametrize("block", blocks("console"), ids=str)
def test_a_command_prints_what_is_shown(block, enter):
    """A line `...` stands for any lines."""
    enter(block.page)
    ((words, _),) = calls(block)
    shown = ["(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in block.text.splitlines()[1:]]
    assert re.fullmatch("".join(shown), printed := invoke(*words).output), printed


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_python_compiles_and_names_what_exists(block):
    compile(block.text, str(block), "exec")
    assert set(re.findall(r"\bpinnc\.(\w+)", block.text)) <= set(pinnc.__all__)


@pytest.mark.parametrize(("page", "trains"), [("docs/tutorial.md", True), ("docs/control.md", False)])
def test_a_reader_can_follow_the_page(page, trains, enter):
    enter(page)
    for block in (block for block in BLOCKS if block.page == page):
        if block.language == "python":
            exec(block.text, {})
        for words, output in calls(block):
            if words[0] in ("solve", "plot") and (not trains or "burgers.pinn" in words):
                continue
            result = invoke(*words)
            assert result.exit_code == 0, f"{block}: {result.stderr}"
            if output:
                Path(output).write_text(result.stdout, encoding="utf-8")
                pinnc.load(output).check()
    if trains:
        assert pinnc.open_run("fit.run").summary["unknowns"]["h"] == pytest.approx(40, rel=0.02)


def test_a_reader_gets_from_a_step_file_to_a_picture(enter):
    """The solve is made coarse, to be quick."""
    enter(page := "docs/parts.md")
    assert Path("water_block.pinn").read_text(encoding="utf-8") == pinnc.examples()["water_block"]
    Path("water_block.step").unlink()
    for words, output in (call for block in blocks("sh") if block.page == page for call in calls(block)):
        coarse = ["--tol", "0.3", "--solver", "network=patches(count = 2, width = 40)"]
        result = invoke(*words, *(coarse if words[0] == "solve" else ()))
        assert result.exit_code == 0, f"{words}: {result.stderr}"
        if output:
            Path(output).write_text(result.stdout, encoding="utf-8")
    for file in ("water_block_shape.png", "water_block.run/T.png", "water_block.run/pictures/T.png", "water_block.vtu"):
        assert Path(file).stat().st_size > 10_000
    assert pinnc.open_run("water_block.run").summary["reports"]["to_water"] == pytest.approx(89, rel=0.02)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', re.sub(r"`[^`]*`", "", prose(page))):
        file, _, anchor = target.partition("#")
        path = ((ROOT / page).parent / file if file else ROOT / page).resolve()
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(path.relative_to(ROOT.resolve()).as_posix()))
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target


def test_every_page_is_listed():
    names = {Path(page).name for page in PAGES if page.startswith("docs/")} - {"index.md"}
    for listing in (PAGES["README.md"], PAGES["docs/index.md"], (ROOT / "mkdocs.yml").read_text()):
        assert names <= set(re.findall(r"[\w-]+\.md", listing))


def test_the_readme_shows_the_problem_that_it_solves():
    assert next(block for block in blocks("pinn") if block.page == "README.md").text == pinnc.examples()["burgers"]


def test_the_gallery_has_exactly_the_shipped_problems():
    cells = re.findall(r"(?m)^\| (`[^|]*) \|", PAGES["docs/gallery.md"])
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == set(pinnc.examples())


def test_the_settings_page_has_every_choice_with_its_true_defaults():
    page, problem = PAGES["docs/settings.md"], pinnc.parse(pinnc.examples()["control_layers"])
    shown, key = {}, ""
    for named, value in re.findall(r"(?m)^\| (?:`(\w+)` )?\| `([^`]+)`", page):
        shown.setdefault(key := named or key, []).append(value)
    assert set(shown) == set(KEYS)
    assert all(f"`{activation}`" in page for activation in ACTIVATIONS)
    for key, choices in CHOICES.items():
        assert {value.partition("(")[0] for value in shown[key]} == set(choices)
    for key, values in shown.items():
        for value in values:
            assert problem.settings(solver={key: value}) == problem.settings(solver={key: value.partition("(")[0]})
    assert problem.settings(solver={key: values[0] for key, values in shown.items()}) == problem.settings()
