"""Lowers the definitions of a file, each after those that it needs: parameters, domain, abbreviations, functions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import sympy
from sympy.core.function import AppliedUndef

from pinnc.components import part_names
from pinnc.diagnostics import PinncError, Source, error, suggest
from pinnc.geometry import Region, Where
from pinnc.inputfile import InputFiles
from pinnc.model import calculus, cuts, eigenvalues, experiments, laws, pairs, regions, shapes
from pinnc.model.axes import Axes
from pinnc.model.chart import Chart
from pinnc.model.coordinates import lower_symmetry
from pinnc.model.expressions import CONSTANTS, Lowering
from pinnc.model.faults import Fault, Faults, quoted
from pinnc.model.limits import MAX_COMPONENTS, MAX_NODES, Sizes, too_large
from pinnc.model.names import SET_APART, Declaration, Names
from pinnc.model.nodes import Along, Delta, Flux, Over, walk
from pinnc.model.scope import SIZES, Binding, Scope
from pinnc.model.tensors import Tensor
from pinnc.syntax import parse_expression, tree

DataFolder: TypeAlias = Path | str | InputFiles  # where data files are
Overrides: TypeAlias = Mapping[str, str | float]


def overridden(program: tree.Program, overrides: Overrides) -> tree.Program:
    """The program with the values of `--set`. One fixes a ranged parameter, and a label chooses an experiment."""
    statements = list(program.statements)
    kinds = tree.Param | tree.RangedParam | tree.Experiment
    params = {s.name.text: i for i, s in enumerate(statements) if isinstance(s, kinds)}
    params |= {name.text: i for i, s in enumerate(statements) if isinstance(s, tree.ParamFrom) for name in s.names}
    for name, value in overrides.items():
        if name not in params:
            known = f"the params are {', '.join(params)}" if params else "the file declares no `param`"
            raise error(f"there is no `param` named `{name}`", "--set", suggest(name, params) or known)
        if isinstance(old := statements[params[name]], tree.Experiment):
            statements[params[name]] = replace(old, chosen=str(value))
            continue
        declared = next(one for one in tree.children(old) if one == tree.Name(name) and isinstance(one, tree.Name))
        new = tree.Param(declared, parse_expression(Source(f"--set {name}", str(value))), span=old.span)
        if isinstance(old, tree.ParamFrom):
            statements.append(new)
            statements[params[name]] = replace(old, names=tuple(one for one in old.names if one != declared))
        else:
            statements[params[name]] = new
    return replace(program, statements=tuple(statements))


def symbols(name: str, shape: tuple[int, ...], is_complex: bool = False) -> Tensor:
    _check_vector_name(name, shape)
    return pairs.renamed(name, pairs.blank(shape, is_complex), lambda part, _: sympy.Symbol(part, real=True))


def _check_vector_name(name: str, shape: tuple[int, ...]) -> None:
    if name == "normal" and shape:
        raise Fault("`normal` is the outward normal", "give this vector another name")


def functions(name: str, like: Tensor, coordinates: Iterable[sympy.Symbol]) -> Tensor:
    """One for each part of a tensor."""
    arguments = tuple(coordinates)
    return pairs.renamed(name, like, lambda part, _: sympy.Function(part, real=True)(*arguments))


class ScopeBuilder:
    """Builds the scope of a program. Reports are defined last, by `define`, since they may mention adjoints."""

    def __init__(
        self,
        program: tree.Program,
        folder: DataFolder,
        faults: Faults,
        solved: tuple[Source, ...] = (),
        fitted: Chart | None = None,
    ) -> None:
        """Lines are mapped as in the `fitted` chart, or without one in a way that suits no equation in particular."""
        self.faults, self.fitted = faults, fitted
        self.names = Names(program, faults)
        faults.stop_if_any()
        self.scope = Scope(
            self.names, program, folder if isinstance(folder, InputFiles) else InputFiles(folder), solved
        )
        self.scope.has_pairs = any(declared.is_complex for declared in self.names.declared.values())
        experiments.choose(self.scope, faults)
        self.lowering = Lowering(self.scope)
        self._ordered: set[str] = set()
        self.sizes = Sizes(self.names, self._terms, self._length)
        self._define_frame(program)
        if self.scope.known_frame is None:
            faults.stop_if_any()
        self.define(name for name, declared in self.names.declared.items() if declared.kind != "report")

    def define(self, roots: Iterable[str]) -> None:
        for declaration in self.names.in_order(roots, self._ordered, self.faults):
            with self.faults.gathered(declaration.name.span):
                try:
                    self._define(declaration)
                finally:
                    self.scope.lowered.add(declaration.name.text)

    def add_adjoint(self, name: str, value: Tensor, region: Region) -> None:
        """Defines a name that the derivation gives a meaning, unless the file uses it for something else."""
        declaration = self.names.add(Declaration(tree.Name(name), "adjoint", tree.Name(name)))
        if declaration.kind == "adjoint":
            self.scope.meanings[name] = Binding(value)
            self.scope.has_pairs |= pairs.is_complex(value)
            calculus.note_odd(self.scope, value)
            if region in self.scope.bodies.values():
                self._settle(value, region)

    def _settle(self, value: Tensor, region: Region) -> None:
        """Puts functions on a body. One of time alone is the same everywhere."""
        if isinstance(region, Where) and not set(self.scope.frame.space).isdisjoint(value.flat[0].free_symbols):
            self.scope.bodies |= dict.fromkeys(pairs.parts(value), region)

    def _terms(self, call: tree.Call) -> int:
        return 1 - self.lowering.integer(call.arguments[2]) + self.lowering.integer(call.arguments[3])

    def _length(self, name: str) -> int:
        meaning = self.scope.meanings.get(name)
        return len(meaning.value) if isinstance(meaning, Binding) and meaning.value.ndim else 1

    def _define(self, declaration: Declaration) -> None:
        scope, lowering, name, node = self.scope, self.lowering, declaration.name.text, declaration.node
        for mention in self.names.needs(declaration):
            needed = self.names.declared.get(mention.text)
            is_label = needed and isinstance(needed.node, tree.Experiment)
            if needed and needed.kind not in SET_APART and mention.text not in scope.meanings and not is_label:
                raise PinncError()  # it is faulty, or in a circle
        if isinstance(node, tree.Param | tree.Let | tree.Shape | tree.Region | tree.Report):
            self.sizes.define(name, node.value, node.parameters if isinstance(node, tree.Let) else ())
        else:
            self.sizes.count(node)
        match node:
            case tree.Param(_, value):
                scope.meanings[name] = self._param(name, value)
            case tree.ParamFrom() | tree.Experiment() if number := experiments.constant(scope, node, name):
                scope.meanings[name] = self._param(name, number)
            case tree.Let(_, (), value):
                scope.meanings[name] = self._folded(name, lowering.binding(value))
            case tree.Let():
                scope.meanings[name] = self._checked_template(node)
            case tree.Shape(_, value):
                scope.meanings[name] = shapes.lower_shape(lowering, value)
            case tree.Region(_, value):
                scope.meanings[name] = regions.placed(lowering, value, None)
            case tree.Function():
                binding = self._function(node, declaration.is_complex)
                if declaration.shape and scope.known_frame:
                    self._settle(binding.value, regions.body(lowering, declaration.shape))
                scope.meanings[name] = binding
            case tree.Law():
                scope.meanings[name] = laws.declared(lowering, node)
            case tree.Unknown():
                scope.meanings[name] = Binding(symbols(name, (), declaration.is_complex))
            case tree.Eigenvalue():
                scope.spectrum = eigenvalues.declared(lowering, node)
                scope.meanings[name] = Binding(symbols(name, ()))
            case tree.Report(_, value):
                scope.meanings[name] = Binding(lowering.real(value, why="a `report` must be real"))

    def _param(self, name: str, node: tree.Expression) -> Binding:
        value = self.lowering.value(node)
        self.lowering.numbers(node, pairs.parts(value))
        _check_vector_name(name, value.shape)

        def named(part: str, entry: sympy.Expr) -> sympy.Expr:
            symbol = sympy.Symbol(part, real=True)
            if entry == 0 and part == part_names(name)[0]:  # so that `param I = 1i` adds no terms
                return entry
            if entry.free_symbols:
                self._abbreviate(symbol, entry)
            else:
                self.scope.parameters[symbol] = self.scope.constants.values[symbol] = entry
            return symbol

        return Binding(pairs.renamed(name, value, named))

    def _abbreviate(self, name: sympy.Expr, value: sympy.Expr) -> None:
        scope = self.scope
        scope.abbreviations[name], scope.unfolded[name] = value, scope.written_out(value)
        if scope.constants.facts(scope.unfolded[name]).nodes > MAX_NODES:
            raise too_large()
        if (exact := scope.constants.exact(scope.unfolded[name])) is not None:
            scope.constants.values[name] = exact

    def _folded(self, name: str, binding: Binding) -> Binding:
        """Gives a name to each component that mentions only coordinates and parameters."""
        scope = self.scope
        coordinates = scope.known_frame.coordinates if scope.known_frame else ()

        def named(part: str, entry: sympy.Expr) -> sympy.Expr:
            free = entry.free_symbols
            closed = all(symbol in coordinates or symbol in scope.constants.values for symbol in free) and not any(
                isinstance(node, Over | Along | Delta | Flux)
                or (isinstance(node, AppliedUndef) and node not in scope.unfolded)
                for node in walk(entry)
            )
            closed &= not (scope.known_frame and scope.frame.stretched(*free))  # the map must see into it
            plain = entry == 0 or entry in coordinates or (binding.value.ndim and (entry.is_Atom or name == "normal"))
            if closed and not plain and isinstance(entry, sympy.Expr):
                arguments = [coordinate for coordinate in coordinates if coordinate in free]
                folded = (functions(part, pairs.blank(()), arguments) if arguments else symbols(part, ())).item()
                self._abbreviate(folded, entry)
                return folded
            return entry

        return binding._replace(value=pairs.renamed(name, binding.value, named))

    def _checked_template(self, definition: tree.Let) -> tree.Let:
        """A `let` with parameters is lowered at each call, so only its names can be checked here."""
        for index, parameter in enumerate(definition.parameters):
            if parameter in definition.parameters[:index]:
                raise error(f"`{parameter.text}` is declared twice", parameter.span, "rename one of the two")
        for mention in self.names.mentions(definition):
            if mention.text not in (*CONSTANTS, "boundary") and mention.text not in self.names.declared:
                raise self.lowering.undefined(mention, [*CONSTANTS, *(name.text for name in definition.parameters)])
        return definition

    def _function(self, node: tree.Function, is_complex: bool) -> Binding:
        shape = () if node.size is None else (self.lowering.integer(node.size),)
        if node.size is not None and not all(1 <= size <= MAX_COMPONENTS for size in shape):
            raise error(f"a vector has 1 to {MAX_COMPONENTS:,} components", node.size.span, "change the size")
        like = pairs.blank(shape, is_complex)
        if self.scope.known_frame is None:
            return self._moving_end(node, like)
        frame, hint = self.scope.frame, f"the coordinates are {', '.join(self.names.of_kind('coordinate'))}"
        own = [entry for name in node.coordinates for entry in self.lowering.coordinates(name, hint).flat]
        if len(set(own)) < len(own):
            raise error(f"{quoted(node)} names a coordinate twice", node.span, "name each once")
        value = functions(node.name.text, like, frame.free(*(own or frame.space_time), *frame.ranged))
        calculus.note_odd(self.scope, value)
        return Binding(value)

    def _moving_end(self, node: tree.Function, like: Tensor) -> Binding:
        """A function that the domain needs."""
        own = [name.text for name in node.coordinates]
        if own != self.names.times or not own or own[0] not in self.scope.meanings:
            raise Fault(f"the domain cannot depend on `{node.name.text}`", SIZES)
        names = (*self.names.times, *self.names.of_kind("ranged param"))
        return Binding(functions(node.name.text, like, (symbols(name, ()).item() for name in names)))

    def _define_frame(self, program: tree.Program) -> None:
        """Ranges come first, then time, then space, since the size of each may hold those before it."""
        faults, lowering = self.faults, self.lowering
        extents = [extent for s in program.statements if isinstance(s, tree.Domain) for extent in s.extents]
        times = [s for s in program.statements if isinstance(s, tree.Time)]
        ranged = [s for s in program.statements if isinstance(s, tree.RangedParam)]
        if not extents and not times:
            place = (program.statements or [program])[0].span
            faults.add("there is no `domain` and no `time`", place, "add a line such as `domain x in [0, 1]`")
            return
        for second in times[1:]:
            faults.add("there is a second `time`", second.span, "keep one, and make the other a `domain`")
        radii = [name.text for s in program.statements if isinstance(s, tree.Coordinates) for name in s.radii]
        axes = Axes(lowering, self._guess, symbols(radii[0], ()).item() if radii else None, self.fitted)
        steps: list[tree.RangedParam | tree.Time | tree.Extent] = [*ranged, *times, *extents]
        named: dict[str, Tensor] = {}
        cuts.declare_early(self.scope, program)
        for step in steps:
            self.define(name.text for name in self.names.mentions(step))
            with faults.gathered(step.span):
                self.sizes.count(step)
                if isinstance(step, tree.Extent):
                    part = axes.lines(step) or shapes.lower_extent(lowering, step)
                    size = shapes.dimension(part) // len(step.names)
                    own = {name.text: symbols(name.text, (size,) if size > 1 else ()) for name in step.names}
                    axes.add_space(step, part, [symbol for value in own.values() for symbol in value.flat])
                    named |= own
                else:
                    axes.add_interval(step, (symbol := symbols(step.name.text, ())).item())
                    self.scope.meanings[step.name.text] = Binding(symbol)
            if not isinstance(step, tree.Extent):
                self.scope.lowered.add(step.name.text)
        if axes.count < len(steps) or len(times) > 1:
            return
        frame = axes.frame()
        self.scope.meanings |= {name: Binding(value) for name, value in named.items()}
        self.scope.known_frame = frame
        self.scope.known_frame = replace(frame, domain=replace(frame.domain, periodic=self._periodic(program)))
        self._define_symmetry([s for s in program.statements if isinstance(s, tree.Coordinates)])

    def _guess(self, name: str) -> float:
        node = self.names.declared[name].node
        assert isinstance(node, tree.Unknown)
        return self.lowering.number(node.guess)

    def _define_symmetry(self, statements: list[tree.Coordinates]) -> None:
        """A fault here leaves no frame, since the shape of every gradient depends on it."""
        frame = self.scope.frame
        for second in statements[1:]:
            self.faults.add("there is a second `coordinates`", second.span, "keep one")
        for statement in statements[:1]:
            self.scope.known_frame, self.scope.has_coordinates = None, True
            with self.faults.gathered(statement.span):
                domain = replace(frame.domain, symmetry=lower_symmetry(frame, statement))
                self.scope.known_frame = replace(frame, domain=domain)

    def _periodic(self, program: tree.Program) -> tuple[int, ...]:
        frame, axes = self.scope.frame, set()
        for name in (name for s in program.statements if isinstance(s, tree.Periodic) for name in s.names):
            with self.faults.gathered(name.span):
                if name.text not in self.names.of_kind("coordinate"):
                    known = self.names.of_kind("coordinate")
                    raise Fault(f"`{name.text}` is not a coordinate", f"the coordinates are {', '.join(known)}")
                for axis in map(frame.coordinates.index, self.lowering.value(name).flat):
                    if frame.chart and frame.coordinates[axis] in frame.chart.lines:
                        raise Fault(f"`{name.text}` has no end, so it cannot be periodic", "state it over one period")
                    if axis < len(frame.space) and not shapes.has_faces(frame.domain, axis):
                        hint = "a periodic coordinate needs a flat face at each of its ends"
                        raise Fault(f"this domain cannot be periodic in `{name.text}`", hint)
                    if axis < len(frame.space) and not (self.scope.solved or shapes.faces_match(frame.domain, axis)):
                        hint = f"the two faces must be copies of each other, moved along `{name.text}` alone"
                        raise Fault(f"this domain cannot be periodic in `{name.text}`", hint)
                    axes.add(axis)
        return tuple(sorted(axes))
