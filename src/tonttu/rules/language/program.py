"""The constructs that are loaded, by module, and what each module can see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tonttu.core import InputError, did_you_mean
from tonttu.core.sexpr import Form
from tonttu.rules.model import Function, Module


def fault(text: str, form: Form, index: int | None = None) -> InputError:
    """Return an error at a form, or at one of its items."""
    return InputError(text, form.place(index))


class at:
    """Gives an error that has no place the place of a form, or of one of its items."""

    __slots__ = ("_form", "_index")

    def __init__(self, form: Form, index: int | None = None) -> None:
        self._form, self._index = form, index

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, InputError) and not error.place:
            error.place = self._form.place(self._index)


def word(form: Form, index: int, what: str) -> str:
    """Return the item of a form that must be a symbol."""
    item = form[index] if index < len(form) else None
    if not isinstance(item, str) or item[0] in '"?&|~' or item.startswith("$?"):
        raise fault(f"{what} is needed here", form, index)
    return item


def inner(form: Form, index: int, what: str) -> Form:
    """Return the item of a form that must be a form with something in it."""
    item = form[index] if index < len(form) else None
    if not isinstance(item, Form) or not item:
        raise fault(f"{what} is needed here, in brackets", form, index)
    return item


class Program:
    """Modules and their constructs. A kind is the word that defines it, such as "deftemplate"."""

    def __init__(self) -> None:
        self.current = self.main = Module("MAIN")
        self.modules = {"MAIN": self.main}
        self.host: dict[str, Function] = {}
        # Atoms that stand for other things: a `defconst`, or a placeholder in a Python rule.
        self.literals: dict[str, Any] = {}
        self.unsettled = False  # Whether code that seemed pure may no longer be.
        self._undo: list[Callable[[], object]] = []
        self._depth = 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Take back what was defined inside, if that ends in an error."""
        start, current = len(self._undo), self.current
        self._depth += 1
        try:
            yield
        except BaseException:
            while len(self._undo) > start:
                self._undo.pop()()
            self.current = current
            raise
        finally:
            self._depth -= 1
            if not self._depth:
                self._undo.clear()

    def put(self, table: dict[Any, Any], key: object, thing: object) -> None:
        """Set an item, in a way that a transaction can take back."""
        if self._depth:
            back = partial(table.__setitem__, key, table[key]) if key in table else None
            self._undo.append(back or partial(table.pop, key))
        table[key] = thing

    def update(self, thing: object, **attributes: object) -> None:
        """Set attributes, in a way that a transaction can take back."""
        for name, value in attributes.items():
            if self._depth:
                self._undo.append(partial(setattr, thing, name, getattr(thing, name)))
            setattr(thing, name, value)

    def module(self, name: str) -> Module:
        if name not in self.modules:
            raise InputError(f"there is no module {name!r}.{did_you_mean(name, self.modules)}")
        return self.modules[name]

    def all(self, kind: str) -> list[Any]:
        """Return the constructs of one kind, in the order of their modules and definitions."""
        items = (item for module in self.modules.values() for item in module.constructs.items())
        return [thing for key, thing in items if key[0] == kind]

    def find(self, kind: str, name: str) -> Any:
        """Return the construct that the current module knows by this name, or None."""
        found = self.current.constructs.get((kind, name))
        if found is not None:
            return found
        module, _, short = name.rpartition("::")
        if module:
            return self.module(module).constructs.get((kind, short))
        return _imported(self.current, kind, name, set()) if self.current.imports else None

    def find_anywhere(self, kind: str, name: str) -> Any:
        """Return a construct for the host, which sees into every module, or None."""
        if "::" in name:
            return self.find(kind, name)
        if (kind, name) in self.main.constructs:
            return self.main.constructs[kind, name]
        found = [m for m in self.modules.values() if (kind, name) in m.constructs]
        if len(found) > 1:
            raise InputError(f"{name!r} is in several modules; write '{found[0].name}::{name}'")
        return found[0].constructs[kind, name] if found else None

    def need(self, kind: str, name: str) -> Any:
        """Return a construct for the host, or refuse its name."""
        found = self.find_anywhere(kind, name)
        if found is None:
            raise InputError(f"there is no {kind} {name!r}.{self.hint(kind, name)}")
        return found

    def hint(self, kind: str, name: str, *others: str) -> str:
        """Return a sentence that helps with a name that was not found."""
        for module in self.modules.values():
            if (kind, name) in module.constructs:
                return f" Module {module.name!r} has one, which must be exported and imported."
        return did_you_mean(name, [*(thing.name for thing in self.all(kind)), *others])


def _covers(kind: str, name: str, port_kind: str | None, names: frozenset[str] | None) -> bool:
    return port_kind in (None, kind) and (names is None or name in names)


def _imported(module: Module, kind: str, name: str, seen: set[Module]) -> Any:
    seen.add(module)
    for source, *port in module.imports:
        exported = any(_covers(kind, name, *export) for export in source.exports)
        if exported and source not in seen and _covers(kind, name, *port):  # type: ignore[arg-type]
            found = source.constructs.get((kind, name)) or _imported(source, kind, name, seen)
            if found is not None:
                return found
    return None
