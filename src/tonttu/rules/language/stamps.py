"""Loading many rules that differ only in their names and constants, without reading each in full.

A rule's text is split into its plain literals and the skeleton around them. A rule that has been
read in full makes a stamp, which gives any rule with the same skeleton its shape.
"""

import re
from itertools import accumulate
from typing import NamedTuple

from tonttu.core import InputError
from tonttu.core.sexpr import Form
from tonttu.rules.language.expressions import Scope
from tonttu.rules.model import Branch, Rule
from tonttu.rules.templates import Slot
from tonttu.rules.values import read_atom

LITERAL = re.compile(r" ([\w.-]++)(?=[\s()&|])", re.ASCII)
_KEYWORDS = {"then", "else", "do"}


class Stamp(NamedTuple):
    """What a rule has in common with others. Literals count from the one after its name."""

    rule: Rule
    types: list[type]
    fixed: list[tuple[int, str]]  # The literals that are not constants, and so must be the same.
    checks: list[tuple[int, Slot]]
    # For each branch, where its constants are among the literals, followed by its own constants.
    picks: list[list[int]]

    @classmethod
    def of(cls, rule: Rule, scopes: list[Scope], parts: list[str], start: int) -> "Stamp | None":
        """Return the stamp of a rule whose text begins at `start`, split by `LITERAL`."""
        form, words = rule.read(), parts[3::2]
        if parts[0] != "(defrule" or _computes_declarations(form):
            return None
        ends = accumulate((len(part) + n % 2 for n, part in enumerate(parts)), initial=start + 1)
        numbers = {offset: number for number, offset in enumerate(list(ends)[3:-1:2])}
        picks = [
            [numbers.get(f.offset(i), len(words) + n) for n, (f, i) in enumerate(scope.sources)]
            for scope in scopes
        ]
        free = {number for pick in picks for number in pick}
        checks = [(p[n], slot) for p, s in zip(picks, scopes, strict=True) for n, slot in s.checks]
        try:
            types = [type(read_atom(word)) for word in words]
        except InputError:
            return None
        fixed = [(n, word) for n, word in enumerate(words) if n not in free]
        return cls(rule, types, fixed, [c for c in checks if c[0] < len(words)], picks)

    def apply(self, parts: list[str]) -> Rule | None:
        """Return the rule that a split text spells, unless it has to be read in full."""
        model, words = self.rule, parts[3::2]
        for number, word in self.fixed:
            if words[number] != word:
                return None
        if not _KEYWORDS.isdisjoint(words) and any(
            word in _KEYWORDS and (n, word) not in self.fixed for n, word in enumerate(words)
        ):
            return None
        try:
            values = [*map(read_atom, words)]
            for number, slot in self.checks:
                slot.check(values[number])
        except InputError:
            return None
        if [*map(type, values)] != self.types:
            return None
        rule = Rule(
            parts[1], model.module, model.read, model.salience, model.auto_focus, model.rate
        )
        rule.model = model
        for branch, pick in zip(model.branches, self.picks, strict=True):
            known = [*values, *branch.constants]
            rule.branches.append(Branch(rule, branch.shape, tuple([known[n] for n in pick])))
        return rule


def _computes_declarations(form: Form) -> bool:
    declared = [item for item in form[2:4] if isinstance(item, Form) and item[:1] == ["declare"]]
    return any(isinstance(x, Form) for item in declared for part in item[1:] for x in part)
