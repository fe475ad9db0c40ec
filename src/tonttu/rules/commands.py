"""The built-in functions that use the engine: facts, the agenda, timers, chance and the outside."""

import pkgutil
import subprocess
import time
from collections.abc import Callable
from functools import cmp_to_key
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonttu.core import InputError, write_files
from tonttu.rules.agenda import describe
from tonttu.rules.facts import Fact
from tonttu.rules.functions import built_in, formatted
from tonttu.rules.language.data import read_fact_file, read_source
from tonttu.rules.model import Rule
from tonttu.rules.values import NUMBERS, String, Value, flat, from_python, single, to_python

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

PERMISSIONS = ("files", "shell", "python")
OWN = ("load-facts", "save-facts")  # The caller's own `eval` may use these without a permission.
_OF_OBJECTS = """make-instance unmake-instance modify-instance duplicate-instance send instance-name
    instancep instance-existp any-instancep find-instance find-all-instances do-for-instance
    do-for-all-instances delayed-do-for-all-instances class dynamic-get dynamic-put"""
REFUSED = dict.fromkeys(_OF_OBJECTS.split(), "Tonttu has no objects")
REFUSED["call-next-method"] = "Tonttu has no generic functions"
REFUSED["set-salience-evaluation"] = "a salience is worked out once, when its rule is loaded"
REFUSED["set-sequence-operator-recognition"] = "use expand$ to spread a multifield"
REFUSED["clear"] = "make a new Engine"


def command(name: str, takes: str, gives: str = "*", permission: str = "") -> Callable[[Any], Any]:
    """Declare a function whose first argument is the runtime. See `functions.built_in`."""
    return built_in(name, takes, gives, pure=False, takes_engine=True, permission=permission)


@command(" fact", "f")
def _fact(runtime: "Runtime", fact: Fact | int) -> Fact:
    found = fact if isinstance(fact, Fact) else _indexed(runtime, fact)
    if found is None:
        raise InputError(f"there is no fact f-{fact}")
    return found


def _indexed(runtime: "Runtime", index: int) -> Fact | None:
    return next((t.by_index[index] for t in runtime.templates() if index in t.by_index), None)


@command("retract", "*+")
def _retract(runtime: "Runtime", *facts: Value) -> None:
    for fact in facts:
        if fact.__class__ is Fact:
            runtime.memory.remove(fact)
        elif fact == "*":
            _retract(runtime, *runtime.facts())
        elif fact.__class__ is int:
            _retract(runtime, *filter(None, [_indexed(runtime, fact)]))
        else:
            raise InputError("only a fact can be retracted")


@command("fact-existp", "f", "b")
def _exists(runtime: "Runtime", fact: Fact | int) -> bool:
    return fact.exists if isinstance(fact, Fact) else _indexed(runtime, fact) is not None


@command("fact-slot-value", "fl")
def _slot_value(runtime: "Runtime", fact: Fact | int, slot: str) -> Value:
    found = _fact(runtime, fact)
    return found.fields[found.template.number(str(slot))]


command("fact-index", "f", "i")(lambda rt, fact: _fact(rt, fact).index if _exists(rt, fact) else -1)
command("fact-relation", "f", "l")(lambda rt, fact: _fact(rt, fact).name)
command("fact-slot-names", "f", "m")(lambda rt, fact: tuple(_fact(rt, fact).template.numbers))
command(" template", "l")(lambda rt, name: rt.program.need("deftemplate", str(name)))
command("get-fact-list", "|l", "m")(lambda rt, module="*": tuple(rt.facts()))
command("deftemplate-slot-names", "l", "m")(
    lambda rt, name: tuple(rt.program.need("deftemplate", str(name)).numbers)
)


@command("facts", "")
def _list_facts(runtime: "Runtime") -> None:
    _list(runtime, [f"f-{fact.index:<5} {fact}" for fact in runtime.facts()], "fact")


@command("agenda", "")
def _list_agenda(runtime: "Runtime") -> None:
    waiting = runtime.agenda.waiting(runtime.program.current)
    lines = [f"{m.branch.rule.salience:<6} {describe(m.branch, m.token)}" for m in waiting]
    _list(runtime, lines, "activation")


def _list(runtime: "Runtime", lines: list[str], noun: str) -> None:
    if lines:
        total = f"For a total of {len(lines)} {noun}{'s' * (len(lines) > 1)}.\n"
        runtime.streams.write("t", "\n".join([*lines, total]))


@command("set-fact-duplication", "*", "b")
def _set_duplication(runtime: "Runtime", on: Value) -> bool:
    before, runtime.memory.duplicates = runtime.memory.duplicates, on != "FALSE"
    runtime.memory.version += 1
    return before


@command("load-facts", "l", "i", "files")
def _load_facts(runtime: "Runtime", path: str) -> int:
    facts = read_fact_file(runtime, read_source(str(path)), str(path))
    runtime.assert_all(facts)
    return len(facts)


@command("save-facts", "l", "i", "files")
def _save_facts(runtime: "Runtime", path: str) -> int:
    lines = [fact.template.show(fact.fields, escape=True) + "\n" for fact in runtime.facts()]
    write_files({Path(str(path)): "".join(lines)})
    return len(lines)


@command("load", "l", "b", "files")
def _load(runtime: "Runtime", path: str) -> bool:
    return _build(runtime, read_source(str(path)), str(path))  # type: ignore[no-any-return]


@command("build", "l", "b")
def _build(runtime: "Runtime", text: str, file: str = "<build>") -> bool:
    with runtime.loading() as loader:
        loader.read(str(text), file)
    return True


command("eval", "l")(lambda rt, text: rt.eval(str(text), "<eval>", trusted=False))
for _name in ("assert-string", "str-assert"):
    command(_name, "l")(lambda rt, text: rt.eval(f"(assert {text})", "<string>", trusted=False))
command("funcall", "l|*+")(lambda rt, name, *args: rt.apply(rt.function(str(name), False), args))
command("system", "l+", "i", "shell")(
    lambda rt, *parts: subprocess.call("".join(parts), shell=True)
)


@command("python-call", "l|*+", "*", "python")
def _python_call(runtime: "Runtime", name: str, *args: Value) -> Value:
    return from_python(pkgutil.resolve_name(str(name))(*map(to_python, args)))


@command("sort", "l|*+", "m")
def _sort(runtime: "Runtime", name: str, *values: Value) -> tuple[Value, ...]:
    swaps = runtime.function(str(name), False)
    key = cmp_to_key(lambda a, b: -(runtime.apply(swaps, (b, a)) != "FALSE"))
    return tuple(sorted(flat(*values), key=key))


@command("format", "*l|*+", "l")
def _format(runtime: "Runtime", stream: Value, layout: str, *values: Value) -> str:
    text = formatted(layout, *values)
    runtime.streams.write(stream, text)
    return text


@command("readline", "|*")
def _readline(runtime: "Runtime", stream: Value = "t") -> str:
    line = runtime.streams.read_line(stream)
    return "EOF" if line is None else String(line)


command("read", "|*")(lambda rt, stream="t": rt.streams.read(stream))
command("open", "l*|l", "b", "files")(
    lambda rt, path, name, mode="r": rt.streams.open(path, name, mode)
)
command("close", "|*", "b")(lambda rt, name=None: rt.streams.close(name))


@command("read-number", "|*")
def _read_number(runtime: "Runtime", stream: Value = "t") -> Value:
    value = runtime.streams.read(stream)
    return value if value.__class__ in NUMBERS or value == "EOF" else "FALSE"


@command("gensym", "", "l")
def _gensym(runtime: "Runtime") -> str:
    runtime.last_symbol += 1
    return f"gen{runtime.last_symbol}"


@command("setgen", "i", "i")
def _setgen(runtime: "Runtime", number: int) -> int:
    runtime.last_symbol = number - 1
    return number


command("gensym*", "", "l")(_gensym)
command("random", "|ii", "i")(lambda rt, low=0, high=2**31 - 1: rt.rng.randint(low, high))
command("seed", "i")(lambda rt, seed: rt.rng.seed(seed))
command("time", "", "n")(lambda rt: rt.timers.now() if rt.options.clock else time.monotonic())
command("enable-timer", "*n")(lambda rt, name, seconds: rt.timers.enable(name, seconds))
command("disable-timer", "*")(lambda rt, name: rt.timers.disable(name))
command("timer-triggered", "*", "b")(lambda rt, name: rt.timers.is_triggered(name))
command("set-goal", "**")(lambda rt, name, value: rt.goals.update({single(name): single(value)}))
command("goal", "**", "b")(lambda rt, name, value: rt.goals.get(single(name), -1) == single(value))
built_in(" equal", "**", "b")(lambda a, b: +a == +b if {type(a), type(b)} <= NUMBERS else a == b)


def _rule(runtime: "Runtime", name: str) -> Rule:
    rule: Rule = runtime.program.find("defrule", str(name)) or runtime.program.need(
        "defrule", str(name)
    )
    return rule


@command("disable-self", "")
def _disable_self(runtime: "Runtime") -> None:
    if runtime.memory.origin is None:
        raise InputError("'disable-self' belongs among a rule's actions")
    runtime.disable(runtime.memory.origin[0].rule)


@command("undefrule", "l")
def _undefrule(runtime: "Runtime", name: str) -> None:
    for rule in list(runtime.rules) if name == "*" else [_rule(runtime, name)]:
        runtime.remove_rule(rule)
        del rule.module.constructs["defrule", rule.name]


command("enable-rule", "l")(lambda rt, name: rt.enable(_rule(rt, name)))
command("disable-rule", "l")(lambda rt, name: rt.disable(_rule(rt, name)))
command("refresh", "l")(lambda rt, name: rt.matching.refresh(_rule(rt, name).branches))
command("reset", "")(lambda rt: rt.reset())
command("watch", "l")(lambda rt, item: rt.watch(str(item), True))
command("unwatch", "l")(lambda rt, item: rt.watch(str(item), False))
command("get-strategy", "", "l")(lambda rt: rt.agenda.strategy)
command("get-focus", "", "l")(lambda rt: rt.agenda.focus[-1].name if rt.agenda.focus else "FALSE")
command("get-focus-stack", "", "m")(lambda rt: tuple(m.name for m in reversed(rt.agenda.focus)))
command("get-current-module", "", "l")(lambda rt: rt.program.current.name)


@command("run", "|i")
def _run(runtime: "Runtime", limit: int = -1) -> None:
    runtime.run(None if limit < 0 else min(limit, runtime.options.max_firings))


@command("halt", "")
@command("exit", "|i")
def _halt(runtime: "Runtime", status: int = 0) -> None:
    runtime.halted = runtime.interrupted = True


@command("set-strategy", "l", "l")
def _set_strategy(runtime: "Runtime", name: str) -> str:
    before = runtime.agenda.strategy
    runtime.set_strategy(str(name))
    return before


@command("set-current-module", "l", "l")
def _set_module(runtime: "Runtime", name: str) -> str:
    before, runtime.program.current = runtime.program.current, runtime.program.module(str(name))
    return before.name


@command("focus", "l+", "b")
def _focus(runtime: "Runtime", *names: str) -> bool:
    for module in [runtime.program.module(str(name)) for name in reversed(names)]:
        runtime.agenda.push_focus(module)
    return True


@command("pop-focus", "", "l")
def _pop_focus(runtime: "Runtime") -> str:
    runtime.interrupted = True
    return runtime.agenda.focus.pop().name if runtime.agenda.focus else "FALSE"


@command("clear-focus-stack", "")
def _clear_focus(runtime: "Runtime") -> None:
    runtime.interrupted = True
    runtime.agenda.focus.clear()


@command(" leave-module", "*")
def _leave_module(runtime: "Runtime", value: Value) -> None:
    """Take the firing rule's module off the focus stack, as `return` in a rule does."""
    focus, origin = runtime.agenda.focus, runtime.memory.origin
    if origin and origin[0].rule.module in focus:
        del focus[len(focus) - 1 - focus[::-1].index(origin[0].rule.module)]
    runtime.interrupted = True
