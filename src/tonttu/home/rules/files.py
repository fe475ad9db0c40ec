"""Reading files of rules, and refusing the mistakes that would only keep a rule from firing."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tonttu.agent import Cause
from tonttu.core import InputError, Limit, did_you_mean, read_text
from tonttu.core.sexpr import Form, read_forms
from tonttu.home.config import Home
from tonttu.home.config_checks import warn_of_veto, why_never_seen, why_never_set, why_vetoed
from tonttu.home.config_fields import DAYS
from tonttu.home.history import UNAVAILABLE
from tonttu.home.rules.facts import FACTS, spoken, symbol
from tonttu.rules.values import ATOM, read_atom

SIZE = Limit("bytes", 2**22)
_ENTITY = re.compile(r"[a-z_]+\.\w+", re.IGNORECASE)
_GROUPS = ("not", "and", "or", "exists", "forall", "logical")
_OUTPUT_AT = {"want": 1, "want-for": 2, "release": 1, "set": 1, "call": 1, "notify": 1}
_OF_GOALS = ("start-goal", "stop-goal")
_UNDOING = ("disable-self", "rate-limit", "halt", "exit", "undefrule", "reset")
_SLIPS = {
    "[\u201c\u201d\u201e]": 'text needs straight quotes, as in "Hello"',
    r"-?\d+,\d+$": "write a number with a decimal point",
    "[\N{EN DASH}\N{MINUS SIGN}][0-9]": "write a negative number with a hyphen",
}


class RuleFile(NamedTuple):
    """A file of rules, with what it defines."""

    path: Path
    text: str
    top: Form


def read_rule_files(paths: Iterable[Path], home: Home, *, limits: bool) -> list[RuleFile]:
    """Read rules or `limits`. A name that this home lacks raises `InputError` with its place."""
    files = []
    for path in dict.fromkeys(paths):
        text = read_text(path, limit=SIZE)
        files.append(RuleFile(path, text, read_forms(text, path, atom=ATOM)))
    _Checker(home, files, limits).check()
    return files


def words_in(files: Iterable[RuleFile]) -> set[str]:
    """Return the first word of every form, among which are the kinds of fact that rules read."""
    forms = [form for file in files for form in _forms(file.top)]
    queried = (x for form in forms if str(form[0]).startswith("?") for x in form[1:])
    return {word for word in [*(form[0] for form in forms), *queried] if isinstance(word, str)}


def acting_rules(files: Iterable[RuleFile]) -> dict[str, tuple[str, ...]]:
    """Return the rules that can act on the home, each with the outputs that it names."""
    forms = [x for file in files for x in file.top if isinstance(x, Form) and len(x) > 1]
    functions = {str(form[1]): form for form in forms if form[0] == "deffunction"}
    acting = {}
    for rule in (form for form in forms if form[0] == "defrule"):
        calls, unread = list(_forms(rule)), dict(functions)
        for call in calls:  # It grows by the functions that are called.
            if function := unread.pop(str(call[0]), None):
                calls += _forms(function)
        acts = [(call, _OUTPUT_AT[str(call[0])]) for call in calls if str(call[0]) in _OUTPUT_AT]
        if acts or any(call[0] in _OF_GOALS for call in calls):
            named = (str(x).strip('"') for call, at in acts for x in call[at : at + 1])
            acting[str(rule[1]).removeprefix("MAIN::")] = tuple(
                dict.fromkeys(x for x in named if x[:1] not in "?(")
            )
    return acting


def _forms(form: Form) -> Iterator[Form]:
    """Yield the forms inside `form`, at any depth, that have something in them."""
    for item in form:
        if isinstance(item, Form) and item:
            yield item
            yield from _forms(item)


def _patterns(conditions: Iterable[Form | str]) -> Iterator[Form]:
    for item in conditions:
        if isinstance(item, Form) and item and item[0] not in ("test", "declare"):
            yield from _patterns(item[1:]) if item[0] in _GROUPS else [item]


class _Checker:
    def __init__(self, home: Home, files: list[RuleFile], limits: bool) -> None:
        self._home, self._limits, self._entities = home, limits, home.entity_ids
        self._forms = [form for file in files for form in _forms(file.top)]
        self._names: dict[str, Collection[str]] = {
            "ENTITY": self._entities,
            "ROOM": [str(symbol(name)) for name in home.rooms],
            "SCHEDULE": [str(symbol(name)) for name in home.schedules],
            "GOAL": [str(symbol(name)) for name in home.goals],
            "STATUS": ["idle", "running", "reached", "failed", "stopped", "shown"],
            "DAY": DAYS,
            "CAUSE": [cause.name.lower() for cause in Cause],
            "KIND": ["plain", "lock", "garage", "alarm", "oven"],
        }
        timers = [str(x) for form in self._forms if form[0] == "enable-timer" for x in form[1:2]]
        if not any(name[0] in "?([" for name in timers):  # A computed name could be any.
            self._names["TIMER"] = timers
        self._known = {*FACTS, "timer-triggered", *(("command", "data") if limits else ())}
        for form in self._forms:
            if form[0] in ("assert", "deffacts"):
                self._known.update(str(x[0]) for x in form[1:] if isinstance(x, Form) and x)
            elif form[0] == "deftemplate" and len(form) > 1:
                self._known.add(str(form[1]).rpartition("::")[2])

    def check(self) -> None:
        names = set()
        for form in self._forms:
            self._check_words(form)
            if form[0] == "defrule" and "=>" in form[2:]:
                if (name := str(form[1]).removeprefix("MAIN::")) in names:
                    raise InputError(f"there is a rule named {name!r} already", form.place(1))
                names.add(name)
                self._check_rule(form)

    def _check_words(self, form: Form) -> None:
        head = str(form[0]) if isinstance(form[0], str) else ""
        if head == "deftemplate" and len(form) > 1 and str(form[1]) in FACTS:
            raise InputError(f"the home has {form[1]!r} facts already; rename this", form.place(1))
        if head == "defmodule" or (self._limits and head in _UNDOING):
            why = "it could keep a rule from ever running"
            raise InputError(f"{head!r} cannot be used here: {why}", form.place())
        if head == "publish":
            raise InputError("'publish' could mislead the limits; assert a fact", form.place())
        for index, word in enumerate(form):
            if not isinstance(word, str) or word[0] in "?$":
                continue
            for slip, way_out in _SLIPS.items():
                if re.match(slip, word):
                    raise InputError(f"{word!r} is read as a name; {way_out}", form.place(index))
            if _OUTPUT_AT.get(head) == index:
                self._check_command(form, index)
            elif head in _OF_GOALS and index == 1:
                if fault := self._fault(word, "GOAL", ""):
                    raise InputError(fault, form.place(index))
            elif _ENTITY.fullmatch(word) and word not in self._entities:
                hint = did_you_mean(word, self._entities)
                way_out = " Add it to 'sensors' there, or if it is only text, put it in quotes."
                raise InputError(f"{word!r} is not in home.toml.{hint}{way_out}", form.place(index))

    def _check_command(self, form: Form, at: int) -> None:
        entity = str(form[at]).strip('"')
        if fault := self._home.why_unlisted(entity):
            raise InputError(fault, form.place(at))
        words = [x.strip('"') for x in form[at + 1 : at + 2] if isinstance(x, str)]
        given = next((x for x in words if x[:1] not in "?$" and form[0] != "notify"), None)
        state, call = (None, given) if form[0] == "call" else (given, None)
        if state and (fault := why_never_set(self._home, entity, state)):
            raise InputError(fault, form.place(at + 1))
        if form[0] != "release" and (fault := why_vetoed(self._home, entity, state, call)):
            warn_of_veto(fault, form.place())

    def _check_rule(self, rule: Form) -> None:
        patterns = list(_patterns(rule[2 : rule.index("=>")]))
        for pattern in patterns:
            head = str(pattern[0])
            if head not in self._known:
                hint = did_you_mean(head, self._known)
                raise InputError(f"nothing makes a {head!r} fact.{hint}", pattern.place(0))
            if self._limits and head in ("changed", "wish"):
                raise InputError(f"limits do not see {head!r} facts", pattern.place(0))
            if head in FACTS:
                self._check_fields(pattern, FACTS[head].split())
            elif head == "timer-triggered":
                self._check_fields(pattern, ["TIMER"])
        vetoes = any(form[0] == "veto" for form in _forms(rule))
        if vetoes and not any(pattern[0] == "command" for pattern in patterns):
            fault = "a veto belongs in a file of 'limits', in a rule with a (command ...) condition"
            raise InputError(fault, rule.place())

    def _check_fields(self, pattern: Form, holds: list[str]) -> None:
        fields: list[list[int]] = []  # The positions of the items that make up each field.
        for index in range(1, len(pattern)):
            joined = pattern[index] in ("&", "|") or pattern[index - 1] in ("&", "|", "~", ":", "=")
            if not (joined and fields):
                fields.append([])
            fields[-1].append(index)
        if any(str(pattern[field[0]]).startswith("$?") for field in fields):
            return
        if len(fields) != len(holds):
            raise InputError(f"this fact is ({pattern[0]} {' '.join(holds)})", pattern.place())
        for field, what in zip(fields, holds, strict=True):
            for index in field:
                word = pattern[index]
                constant = isinstance(word, str) and word[0] not in "?&|~" and word not in ":="
                if constant and (fault := self._fault(str(word), what, str(pattern[1]))):
                    raise InputError(fault, pattern.place(index))

    def _fault(self, word: str, what: str, entity: str) -> str:
        if what in self._names and word not in self._names[what]:
            hint = did_you_mean(word.strip('"'), self._names[what])
            return f"there is no {what.lower()} {word!r}.{hint}"
        try:
            value = read_atom(word)
        except InputError as error:
            return error.fault
        if what in ("STATE", "LEVEL") and not entity.startswith("?"):
            right = spoken(entity, str(value))
            if right == UNAVAILABLE:
                return f"write (unavailable {entity}) for this"
            if right != value or isinstance(right, float) != isinstance(value, float):
                return f"rules see this state as {right}, so {word} never matches"
            if what == "STATE" and (fault := why_never_seen(self._home, entity, str(value))):
                return fault
        most = {"HOUR": 23, "MINUTE": 59}.get(what)
        if most and not (isinstance(value, int) and 0 <= value <= most):
            return f"the {what.lower()} is a whole number from 0 to {most}, not {word}"
        return ""
