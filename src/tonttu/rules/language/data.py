"""Reading facts in bulk: those of a `deffacts`, and files of facts."""

from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

from tonttu.core import InputError, Limit, read_text
from tonttu.core.sexpr import SIZE, Form, read_forms
from tonttu.rules.collector import Hold
from tonttu.rules.language.expressions import Scope
from tonttu.rules.language.program import fault, inner
from tonttu.rules.language.special import read_fact
from tonttu.rules.model import Body, Site
from tonttu.rules.templates import Fields, Template
from tonttu.rules.values import ATOM, read_atom

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime


class Datum(NamedTuple):
    """A fact of plain values, which needs no code."""

    template: Template
    fields: Fields


def read_source(path: str | PathLike[str]) -> str:
    """Return the text of a file of rules or facts."""
    return read_text(path, limit=Limit("bytes", SIZE.most))


def read_data(scope: Scope, form: Form, start: int, *, plain: bool = False) -> list[Datum | Body]:
    """Return the facts among a form's items. With `plain`, calls and variables are refused."""
    data: list[Datum | Body] = []
    seen: dict[object, Template] = {}  # Templates whose slots all take any one value, by name.
    for index in range(start, len(form)):
        fact = inner(form, index, "a fact")
        template = seen.get(fact[0]) if isinstance(fact[0], str) else None
        if template and (fields := _quick_fields(template, fact)):
            data.append(Datum(template, fields))
            continue
        _, template, slots = expr = read_fact(scope, fact)
        if plain and (scope.needs or scope.locals):
            raise fault("a fact here holds plain values, not calls or variables", fact)
        assert template
        if all(value[0] == "value" for slot in slots for value in slot):
            pairs = zip(template.slots, slots, strict=True)
            values = [tuple(x[1] for x in xs) if slot.many else xs[0][1] for slot, xs in pairs]
            data.append(Datum(template, tuple(values)))
        else:
            data.append(scope.body(("do", ((expr, Site(fact)),))))
        if not (scope.program.literals or any(s.many or s.checked for s in template.slots)):
            seen[fact[0]] = template
    return data


def _quick_fields(template: Template, fact: Form) -> Fields | None:
    """Return the fields of a fact that gives one literal for each slot, in their order."""
    if len(fact) != len(template.slots) + 1:
        return None
    fields = []
    for slot, item in zip(template.slots, fact[1:], strict=True):
        if not isinstance(item, Form) or len(item) != 2 or item[0] != slot.name:
            return None
        atom = item[1]
        if not isinstance(atom, str) or atom[0] in "?$&|~":
            return None
        try:
            fields.append(read_atom(atom))
        except InputError:
            return None
    return tuple(fields)


def read_fact_file(runtime: "Runtime", text: str, file: str | PathLike[str]) -> list[Datum | Body]:
    """Return the facts of a text, which hold plain values only."""
    with Hold(), runtime.program.transaction():
        return read_data(Scope(runtime), read_forms(text, file, atom=ATOM), 0, plain=True)
