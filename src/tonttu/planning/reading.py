"""Reading PDDL. What is not supported is refused by name, never skipped."""

import re
from collections.abc import Callable, Collection, Iterator
from os import PathLike
from typing import NoReturn, TypeVar

from tonttu.core import InputError, Limit, ModelError, Place, blamed_on, did_you_mean, read_text
from tonttu.core.sexpr import Form, read_forms
from tonttu.planning.checks import Checker, TaskError
from tonttu.planning.formulas import (
    And,
    Atom,
    Exists,
    ForAll,
    Formula,
    Junction,
    Not,
    OneOf,
    Or,
    Type,
    Unknown,
    When,
)
from tonttu.planning.plans import Plan, Step
from tonttu.planning.task import Action, Task

FILE_SIZE = Limit("bytes", 16 * 2**20)
NAME = r'[^\s();"?]+'

File = str | PathLike[str]
_Part = TypeVar("_Part")
_NUMBER = re.compile(r"-?(\d++\.?\d*+|\.\d+)(e[-+]?\d+)?")
_JUNCTIONS: dict[str, Callable[..., Junction]] = {"and": And, "or": Or, "oneof": OneOf}
_REQUIREMENTS = (
    *(":strips", ":typing", ":equality", ":negative-preconditions", ":disjunctive-preconditions"),
    *(":existential-preconditions", ":universal-preconditions", ":quantified-preconditions"),
    *(":conditional-effects", ":adl", ":action-costs", ":contingent", ":sensing", ":uncertainty"),
    *(":fluents", ":numeric-fluents"),  # Often declared for costs alone; other uses are refused.
)
_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":action"),
    "problem": (":domain", ":requirements", ":objects", ":init", ":goal", ":metric"),
}
_ACTION_KEYS = (":parameters", ":precondition", ":effect", ":observe")
_UNSUPPORTED = {
    **dict.fromkeys(["<", "<=", ">", ">="], "numeric conditions"),
    **dict.fromkeys(["+", "-", "*", "/"], "arithmetic expressions"),
    **dict.fromkeys(["assign", "decrease", "scale-up", "scale-down"], "numeric effects"),
    "increase": "numeric effects, and costs under 'when' or 'forall',",
    "=": "numeric conditions and functions that give objects",
    "at": "timed literals",
    "preference": "preferences",
    "probabilistic": "probabilistic effects",
}


def read(domain: File, problem: File) -> Task:
    """Return the task in a domain file and a problem file."""
    return _Reader().task(_file_forms(domain), _file_forms(problem))


def parse(domain: str, problem: str) -> Task:
    """Return the task in the text of a domain and the text of a problem."""
    return _Reader().task(_forms(domain, "<domain>"), _forms(problem, "<problem>"))


def read_plan(path: File) -> Plan:
    """Return the sequence of steps in a plan file, in which a line may start with its number."""
    top, steps = _file_forms(path), []
    for item, word in enumerate(top):
        if word == "if":
            _fail("a branching plan cannot be read from a file", top, item)
        if not (isinstance(word, str) and re.fullmatch(r"\d+:", word)):
            form = _list(top, item, "a step")
            action, *arguments = (_word(form, at, "a name") for at in range(max(1, len(form))))
            steps.append(Step(action, tuple(arguments)))
    return Plan(tuple(steps))


def _file_forms(path: File) -> Form:
    with blamed_on(path):
        return _forms(read_text(path, limit=FILE_SIZE), path)


def _forms(text: str, file: File) -> Form:
    """Return the S-expressions of PDDL text, in which letter case means nothing."""
    return read_forms(text.lower(), file, atom=rf"\??{NAME}")


def _fail(fault: str, form: Form, item: int | None = None) -> NoReturn:
    raise InputError(fault, form.place(item))


def _list(form: Form, item: int, what: str) -> Form:
    found = form[item] if item < len(form) else None
    if not isinstance(found, Form):
        _fail(f"expected {what} in brackets", form, item)
    return found


def _word(form: Form, item: int, what: str) -> str:
    found = form[item] if item < len(form) else None
    if not isinstance(found, str):
        _fail(f"expected {what}", form, item)
    return found


def _keyword(form: Form, item: int, known: Collection[str]) -> str:
    word = _word(form, item, f"one of {', '.join(known)}")
    if word not in known:
        _fail(f"{word!r} is not supported here.{did_you_mean(word, known)}", form, item)
    return word


def _number(form: Form, item: int) -> float:
    if not _NUMBER.fullmatch(word := _word(form, item, "a number")):
        _fail(f"expected a number, not {word!r}", form, item)
    return float(word)


def _sized(form: Form, parts: int) -> None:
    if len(form) != parts + 1:
        _fail(f"{form[0]!r} takes {parts} part(s), not {len(form) - 1}", form)


def _definition(top: Form, kind: str) -> tuple[str, dict[str, list[Form]]]:
    """Return the name in `(define (KIND name) ...)`, and its sections by keyword."""
    wanted = f"'(define ({kind} NAME) ...)'"
    first = 1 if top and top[0][:1] == ["in-package"] else 0
    if len(top) <= first or top[first][:1] != ["define"]:
        _fail(f"expected {wanted}", top, first)
    if len(top) > first + 1:
        _fail(f"this follows the end of the {kind}; is there a ')' too many?", top, first + 1)
    define = _list(top, first, wanted)
    title = _list(define, 1, f"'{kind} NAME'")
    if title[:1] != [kind]:
        _fail(f"expected {wanted}; the domain comes first, then the problem", title)
    sections: dict[str, list[Form]] = {key: [] for key in _SECTIONS[kind]}
    for item in range(2, len(define)):
        section = _list(define, item, "a section")
        key = _keyword(section, 0, sections)
        if sections[key] and key in (":goal", ":metric", ":domain"):
            _fail(f"{key!r} is given twice", section)
        sections[key].append(section)
    for section in sections[":requirements"]:
        for item in range(1, len(section)):
            _keyword(section, item, _REQUIREMENTS)
    if kind == "problem" and not sections[":goal"]:
        _fail("the problem has no ':goal'", define)
    return _word(title, 1, f"the {kind}'s name"), sections


class _Reader:
    """Builds a task, and remembers where each part stood in case the checks blame it."""

    def __init__(self) -> None:
        self._sources: dict[int, tuple[object, Form]] = {}
        self._types: dict[str, Type] | None = None

    def task(self, domain_file: Form, problem_file: Form) -> Task:
        domain_name, domain = _definition(domain_file, "domain")
        name, problem = _definition(problem_file, "problem")
        for section in problem[":domain"]:
            if (wanted := _word(section, 1, "the domain's name")) != domain_name:
                _fail(f"the problem is for the domain {wanted!r}, not {domain_name!r}", section, 1)
        for section in problem[":metric"]:
            if section[1:] != ["minimize", ["total-cost"]]:
                _fail("the only ':metric' supported is 'minimize (total-cost)'", section)
        types = self._names(domain[":types"])
        self._types = {up: ("object",) for of in types.values() for up in of} | types
        self._predicates = self._signatures(domain[":predicates"])
        functions = self._signatures(domain[":functions"])
        functions.pop("total-cost", None)
        objects = self._names(domain[":constants"] + problem[":objects"])
        actions = [self._action(form, bool(problem[":metric"])) for form in domain[":action"]]
        self._initial: list[Atom] = []
        self._false: list[Not] = []
        self._uncertain: list[Formula] = []
        self._values: dict[Atom, float] = {}
        for section in problem[":init"]:
            self._init(section)
        true = set(self._initial) if self._false else set()
        for denial in self._false:
            if denial.part in true:
                _fail(f"{denial.part} is given as both true and false", self._form_of(denial))
        _sized(goal := problem[":goal"][0], 1)
        try:
            task = Task(
                actions,
                initial=self._initial,
                goal=self._formula(goal, 1),
                uncertain=self._uncertain + self._false if self._uncertain else (),
                values=self._values,
                objects=objects,
                types=types,
                predicates=self._predicates,
                functions=functions,
                domain=domain_name,
                name=name,
            )
            Checker(task).check_initial(denial.part for denial in self._false)
        except TaskError as error:
            raise ModelError(error.fault, self._place_of(error)) from None
        return task

    def _from(self, form: Form, part: _Part) -> _Part:
        self._sources[id(part)] = part, form
        return part

    def _form_of(self, part: object) -> Form:
        return self._sources[id(part)][1]

    def _place_of(self, error: TaskError) -> Place | None:
        known = id(error.culprit) in self._sources
        return self._form_of(error.culprit).place(error.item) if known else None

    def _typed(self, form: Form, start: int, *, variables: bool) -> Iterator[tuple[str, Type]]:
        """Yield the names and types in a list such as `a b - room c`."""
        waiting: list[str] = []
        items = iter(range(start, len(form)))
        for item in items:
            word = _word(form, item, "a name")
            if word.startswith("-"):
                of = self._type(form, next(items, len(form)) if word == "-" else item)
                yield from ((name, of) for name in waiting)
                waiting = []
            elif word.startswith("?") != variables:
                _fail(f"{word!r} must {'' if variables else 'not '}start with '?'", form, item)
            else:
                waiting.append(word)
        yield from ((name, ("object",)) for name in waiting)

    def _type(self, form: Form, item: int) -> Type:
        if item < len(form) and isinstance(either := form[item], Form):
            _keyword(either, 0, ["either"])
            members = range(1, max(2, len(either)))
            return tuple(name for at in members for name in self._type(either, at))
        name = _word(form, item, "a type after '-'").removeprefix("-")
        if self._types is not None and name != "object" and name not in self._types:
            _fail(f"unknown type {name!r}.{did_you_mean(name, self._types)}", form, item)
        return (name,)

    def _names(self, sections: list[Form]) -> dict[str, Type]:
        """Return the declared objects or types. One declared again gains the further type."""
        names: dict[str, Type] = {}
        for section in sections:
            for name, of in self._typed(section, 1, variables=False):
                names[name] = tuple(dict.fromkeys(names[name] + of)) if name in names else of
        return names

    def _variables(self, form: Form, item: int) -> dict[str, Type]:
        declared = list(self._typed(_list(form, item, "variables"), 0, variables=True))
        if len(variables := dict(declared)) < len(declared):
            _fail("a variable is declared twice in this list", form, item)
        return variables

    def _signatures(self, sections: list[Form]) -> dict[str, tuple[Type, ...]]:
        signatures: dict[str, tuple[Type, ...]] = {}
        for section in sections:
            items = iter(range(1, len(section)))
            for item in items:
                if section[0] == ":functions" and section[item] == "-":
                    _keyword(section, next(items, len(section)), ["number"])
                    continue
                form = _list(section, item, "a declaration")
                signature = tuple(of for _, of in self._typed(form, 1, variables=True))
                if signatures.setdefault(name := _word(form, 0, "a name"), signature) != signature:
                    _fail(f"{name!r} is declared twice, with different arguments", form)
        return signatures

    def _action(self, form: Form, costed: bool) -> Action:
        name, at = _word(form, 1, "the action's name"), {}
        for item in range(2, len(form), 2):
            if (key := _keyword(form, item, _ACTION_KEYS)) in at:
                _fail(f"{key!r} is given twice", form, item)
            at[key] = item + 1
        cost: list[float | Atom] = []
        action = Action(
            name,
            self._variables(form, at[":parameters"]) if ":parameters" in at else (),
            precondition=self._formula(form, at[":precondition"]) if ":precondition" in at else (),
            effect=self._effects(form, at[":effect"], cost) if ":effect" in at else (),
            cost=(cost or 0) if costed else 1,
            observe=self._atom(_list(form, at[":observe"], "an atom"))
            if ":observe" in at
            else None,
        )
        return self._from(form, action)

    def _effects(self, parent: Form, item: int, cost: list[float | Atom]) -> list[Formula]:
        """Return the parts of an effect, and add what it costs to `cost`."""
        form = _list(parent, item, "an effect")
        if not form or form[0] == "and":
            return [part for at in range(1, len(form)) for part in self._effects(form, at, cost)]
        if form[:2] == ["increase", ["total-cost"]]:
            _sized(form, 2)
            cost.append(self._atom(form[2]) if isinstance(form[2], Form) else _number(form, 2))
            return []
        if form[0] == "oneof":
            _fail("'oneof' is not supported in an effect: actions are deterministic", form)
        return [self._formula(parent, item)]

    def _init(self, section: Form) -> None:
        for item in range(1, len(section)):
            form = _list(section, item, "a fact")
            if not form or form[0] == "and":
                self._init(form)
            elif form[0] == "=":
                _sized(form, 2)
                term, value = self._atom(_list(form, 1, "a function")), _number(form, 2)
                if term.predicate == "total-cost":
                    if value:
                        _fail("'total-cost' must start at 0", form, 2)
                elif self._values.setdefault(term, value) != value:
                    _fail(f"{term} is given two values", form)
            elif isinstance(fact := self._formula(section, item), Atom):
                self._initial.append(fact)
            elif isinstance(fact, Not) and isinstance(fact.part, Atom):
                self._false.append(fact)
            else:
                self._uncertain.append(fact)

    def _formula(self, parent: Form, item: int) -> Formula:
        form = _list(parent, item, "a formula")
        head = _word(form, 0, "a predicate or a word such as 'and'") if form else "and"
        found: Formula
        if head in _JUNCTIONS:
            found = _JUNCTIONS[head](*(self._formula(form, at) for at in range(1, len(form))))
        elif head == "not":
            _sized(form, 1)
            found = Not(self._formula(form, 1))
        elif head in ("imply", "when"):
            _sized(form, 2)
            first, second = self._formula(form, 1), self._formula(form, 2)
            found = When(first, second) if head == "when" else Or(Not(first), second)
        elif head in ("forall", "exists"):
            _sized(form, 2)
            quantifier = ForAll if head == "forall" else Exists
            found = quantifier(self._variables(form, 1), self._formula(form, 2))
        elif head == "unknown" and len(form) == 2 and isinstance(form[1], Form):
            found = Unknown(self._atom(form[1]))
        else:
            return self._atom(form)
        return self._from(form, found)

    def _atom(self, form: Form) -> Atom:
        head = _word(form, 0, "a name")
        nested = Form in map(type, form)
        if head in _UNSUPPORTED and (nested or (head not in self._predicates and len(head) > 2)):
            _fail(f"{head!r} is not supported here: {_UNSUPPORTED[head]} are not", form)
        if nested:
            inner = [type(item) for item in form].index(Form)
            _fail(f"expected an object or a variable as an argument of {head!r}", form, inner)
        return self._from(form, Atom(*form))
