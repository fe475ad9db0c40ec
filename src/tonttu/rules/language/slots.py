"""Reading the slots of a `deftemplate`."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from tonttu.core import did_you_mean
from tonttu.core.sexpr import Form
from tonttu.rules.facts import Fact
from tonttu.rules.language.program import at, fault, inner, word
from tonttu.rules.templates import Slot
from tonttu.rules.values import FLOATS, LEXEMES, NUMBERS, String, Value, Whole, flat, single

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_TYPES: dict[str, frozenset[type]] = {
    "SYMBOL": frozenset({str}),
    "STRING": frozenset({String}),
    "LEXEME": LEXEMES,
    "INTEGER": frozenset({int}),
    "FLOAT": FLOATS,
    "NUMBER": NUMBERS,
    "FACT-ADDRESS": frozenset({Fact}),
    "INSTANCE-NAME": frozenset({str}),
}
_ALLOWED = {f"allowed-{name.lower()}s": kinds for name, kinds in _TYPES.items()}
_ALLOWED["allowed-values"] = LEXEMES | NUMBERS
_ATTRIBUTES = ["type", "default", "default-dynamic", "range", "cardinality", *_ALLOWED]


def read_slot(runtime: "Runtime", form: Form) -> Slot:
    """Return the slot that `(slot NAME ATTRIBUTE...)` defines."""
    if form[0] not in ("slot", "multislot", "field", "multifield"):
        raise fault("'slot' or 'multislot' is needed here", form, 0)
    slot = Slot(word(form, 1, "the name of a slot"), many=str(form[0]).startswith("multi"))
    default: Form | None = None
    for index in range(2, len(form)):
        item = inner(form, index, "an attribute")
        name = word(item, 0, "an attribute")
        if name not in _ATTRIBUTES:
            raise fault(f"a slot has no {name!r}.{did_you_mean(name, _ATTRIBUTES)}", item, 0)
        if name.startswith("default"):
            default = item
        elif item[1:] != ["?VARIABLE"]:
            _restrict(runtime, slot, name, item)
    if default is None or default[1:] == ["?DERIVE"]:
        derived = _derived(slot)
        slot.default = lambda: derived
    elif default[1:] != ["?NONE"]:
        slot.default = _default(runtime, slot, default)
    return slot


def _restrict(runtime: "Runtime", slot: Slot, name: str, form: Form) -> None:
    slot.checked = True
    if name == "type":
        names = [word(form, index, "a type") for index in range(1, max(len(form), 2))]
        for index, kind in enumerate(names, 1):
            if kind not in _TYPES and kind != "EXTERNAL-ADDRESS":
                hint = did_you_mean(kind, _TYPES)
                raise fault(f"the type {kind!r} is not supported.{hint}", form, index)
        if "EXTERNAL-ADDRESS" not in names:
            slot.types = frozenset().union(*(_TYPES[kind] for kind in names))
            slot.type_names = " or ".join(names)
        return
    values = [
        None if form[n] == "?VARIABLE" else runtime.evaluate(form, n) for n in range(1, len(form))
    ]
    if name in _ALLOWED:
        slot.allowed |= dict.fromkeys(_ALLOWED[name], flat(*values))
        return
    if len(values) != 2 or any(x is not None and x.__class__ not in NUMBERS for x in values):
        raise fault(f"{name!r} takes the least and the most, each a number or ?VARIABLE", form)
    low = (-math.inf if name == "range" else 0) if values[0] is None else values[0]
    high = math.inf if values[1] is None else values[1]
    if low > high:
        raise fault(f"the least of {name!r} is above the most", form)
    if name == "range":
        slot.span = low, high
    else:
        slot.count = low, high


def _derived(slot: Slot) -> Value:
    """Return the default that CLIPS derives from a slot's restrictions."""
    bound = next((limit for limit in slot.span if math.isfinite(limit)), 0)
    plain = {str: "nil", String: String(), int: int(bound), Whole: single(float(bound))}
    value: Value = "nil"
    for kind, fallback in plain.items():
        if slot.types is None or kind in slot.types:
            options = slot.allowed.get(kind, (fallback,))
            family = FLOATS if kind is Whole else {kind}
            value = next((option for option in options if option.__class__ in family), None)
            if value is not None:
                break
    value = "nil" if value is None else value
    return (value,) * int(min(slot.count[0], 10_000)) if slot.many else value


def _default(runtime: "Runtime", slot: Slot, form: Form) -> Callable[[], Value]:
    parts = [runtime.prepare(form, index) for index in range(1, len(form))]

    def default() -> Value:
        values = flat(*(part() for part in parts))
        slot.check_count(len(values))
        return values if slot.many else values[0]

    if form[0] == "default-dynamic":
        slot.dynamic = True
        return default
    with at(form):
        value = default()
        for item in flat(value):
            slot.check(item)
    return lambda: value
