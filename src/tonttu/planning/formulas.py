"""Conditions and effects. Each prints as PDDL, and `&`, `|` and `~` combine them.

>>> print(Atom("lit", "?room") & ~Atom("at", "?room"))
(and (lit ?room) (not (at ?room)))
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

Type = tuple[str, ...]  # Any one of these, as in PDDL's `either`.
Typed = Mapping[str, str | Iterable[str]] | Iterable[str]


def typed(names: Typed) -> dict[str, Type]:
    """Return each name's type. Names given without types are of the type "object"."""
    if not isinstance(names, Mapping):
        return dict.fromkeys([names] if isinstance(names, str) else names, ("object",))
    return {name: (of,) if isinstance(of, str) else tuple(of) for name, of in names.items()}


def bracketed(*parts: object) -> str:
    """Return the parts as one S-expression."""
    return f"({' '.join(map(str, parts))})"


def declarations(names: Iterable[tuple[str, Type]]) -> list[str]:
    """Return each name with its type, as PDDL declares it."""
    return [f"{name} - {of[0] if len(of) == 1 else bracketed('either', *of)}" for name, of in names]


class Formula:
    """The base of every condition and effect."""

    __slots__ = ()

    def __and__(self, other: "Formula") -> "And":
        return And(*(self.parts if isinstance(self, And) else [self]), other)

    def __or__(self, other: "Formula") -> "Or":
        return Or(*(self.parts if isinstance(self, Or) else [self]), other)

    def __invert__(self) -> "Not":
        return Not(self)


@dataclass(frozen=True, slots=True, init=False)
class Atom(Formula):
    """A predicate of objects and `?variables`. The predicate "=" is equality."""

    predicate: str
    terms: tuple[str, ...]

    def __init__(self, predicate: str, *terms: str) -> None:
        object.__setattr__(self, "predicate", predicate)
        object.__setattr__(self, "terms", terms)

    def __str__(self) -> str:
        return bracketed(self.predicate, *self.terms)


@dataclass(frozen=True, slots=True)
class Not(Formula):
    """As a condition, the opposite of `part`. As an effect, makes the atom `part` false."""

    part: Formula

    def __str__(self) -> str:
        return bracketed("not", self.part)


@dataclass(frozen=True, slots=True)
class Unknown(Formula):
    """Says that an atom may be true or false at the start."""

    part: Atom

    def __str__(self) -> str:
        return bracketed("unknown", self.part)


@dataclass(frozen=True, slots=True, init=False)
class Junction(Formula):
    """The base of formulas with any number of parts."""

    parts: tuple[Formula, ...]

    def __init__(self, *parts: Formula) -> None:
        object.__setattr__(self, "parts", parts)

    def __str__(self) -> str:
        return bracketed(type(self).__name__.lower(), *self.parts)


class And(Junction):
    """Every part. With none, it is always true and does nothing."""

    __slots__ = ()


class Or(Junction):
    """At least one part."""

    __slots__ = ()


class OneOf(Junction):
    """Says that exactly one part is true at the start."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, init=False)
class Quantifier(Formula):
    """The base of formulas that bind variables, given as `{"?room": "room"}`."""

    variables: tuple[tuple[str, Type], ...]
    part: Formula

    def __init__(self, variables: Typed, part: Formula) -> None:
        object.__setattr__(self, "variables", tuple(typed(variables).items()))
        object.__setattr__(self, "part", part)

    def __str__(self) -> str:
        variables = bracketed(*declarations(self.variables))
        return bracketed(type(self).__name__.lower(), variables, self.part)


class ForAll(Quantifier):
    """A condition or an effect, for all objects of the variables' types."""

    __slots__ = ()


class Exists(Quantifier):
    """A condition that holds for some objects of the variables' types."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class When(Formula):
    """An effect that happens only if `condition` holds just before the action."""

    condition: Formula
    effect: Formula

    def __str__(self) -> str:
        return bracketed("when", self.condition, self.effect)


def parts_of(*formulas: object) -> list[object]:
    """Return the formulas and everything inside them, in the order of their text."""
    found, waiting = [], [*reversed(formulas)]
    while waiting:
        found.append(formula := waiting.pop())
        if isinstance(formula, Atom):
            continue
        if isinstance(formula, Junction):
            waiting += reversed(formula.parts)
        elif isinstance(formula, Not | Unknown | Quantifier):
            waiting.append(formula.part)
        elif isinstance(formula, When):
            waiting += formula.effect, formula.condition
    return found


def atoms_in(*formulas: object) -> list[Atom]:
    """Return each mention of an atom, passing over whatever is not a formula."""
    return [part for part in parts_of(*formulas) if isinstance(part, Atom)]
