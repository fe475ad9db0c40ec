"""`tonttu infer`: ask a belief network or a decision network."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonttu.cli.options import AsJson, check_outputs
from tonttu.cli.showing import say, show_json, show_table, warn
from tonttu.core import InputError
from tonttu.core.drawing import check_suffix

if TYPE_CHECKING:
    from tonttu.networks import BeliefNetwork, DecisionNetwork

Answer = dict[str, Any]

_FEW_SAMPLES = 100
_LONGEST_POLICY = 64


def _repeated(*flags: str, metavar: str, help: str) -> Any:
    return typer.Option(
        *flags,
        metavar=metavar,
        help=f"{help} May be repeated.",
        default_factory=list,
        show_default=False,
    )


def infer(
    net: Annotated[Path, typer.Argument(help="A belief or decision network, in BIF or XMLBIF.")],
    evidence: Annotated[
        list[str], _repeated("--evidence", "-e", metavar="NAME=STATE", help="What is known.")
    ],
    likelihood: Annotated[
        list[str],
        _repeated(metavar="NAME=0.8,0.2", help="Soft evidence: the likelihood of each state."),
    ],
    query: Annotated[
        list[str], _repeated("--query", "-q", metavar="NAME", help="Show only this variable.")
    ],
    value_of: Annotated[
        list[str],
        _repeated(metavar="NAME", help="Show what seeing this before the next decision is worth."),
    ],
    most_probable: Annotated[
        bool, typer.Option("--most-probable", help="Show the most probable explanation too.")
    ] = False,
    samples: Annotated[
        int | None, typer.Option(min=1, help="Estimate by likelihood weighting, at any width.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the samples.")] = 0,
    draw: Annotated[
        Path | None, typer.Option(help="Draw the network and the answer: .svg, .png or .dot.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a network's probabilities given evidence, and its best decisions."""
    from tonttu import networks

    check_outputs([draw], [net])
    if draw:
        check_suffix(draw)
    network = networks.read(net)
    if isinstance(network, networks.BeliefNetwork) and value_of:
        raise InputError("--value-of needs a network with decisions and utilities")
    known = _evidence(evidence, likelihood, network.states)
    answer: Answer = {"evidence": known}
    if isinstance(network, networks.DecisionNetwork):
        answer |= _decisions(network, known, value_of)
        beliefs = network.following(known)
    else:
        beliefs = network
    answer |= _beliefs(beliefs, known, query, samples, seed)
    if most_probable:
        best = beliefs.most_probable(known)
        answer["most_probable"] = {"states": best.states, "probability": best.probability}
    if draw:
        network.drawing(answer["marginals"], known).save(draw)
    if as_json:
        show_json(answer)
    else:
        _show(answer)


def _evidence(
    hard: Iterable[str], soft: Iterable[str], states: Mapping[str, Sequence[Hashable]]
) -> dict[str, Any]:
    pairs: list[tuple[str, Any]] = []
    for text in hard:
        name, state = _split(text, states)
        parts = text.split(",")
        if state in states.get(name, ()) or not all("=" in part for part in parts):
            parts = [text]
        pairs += [_split(part, states) for part in parts]
    for name, listed in (_split(text, states) for text in soft):
        try:
            pairs.append((name, [*map(float, listed.split(","))]))
        except ValueError:
            raise InputError(f"the likelihoods of {name!r} must be numbers, like 0.8,0.2") from None
    known: dict[str, Any] = {}
    for name, value in pairs:
        if name in known:
            raise InputError(f"{name!r} is given twice, as {known[name]!r} and as {value!r}")
        known[name] = value
    return known


def _split(text: str, names: Collection[str]) -> tuple[str, str]:
    """Split NAME=VALUE, either side of which may itself hold "=", as the state ">=7.5" does."""
    cuts = [(text[:at].strip(), text[at + 1 :].strip()) for at, c in enumerate(text) if c == "="]
    if not cuts:
        raise InputError(f"evidence is written NAME=STATE, and {text!r} has no '='")
    return next((cut for cut in cuts if cut[0] in names), cuts[0])


def _beliefs(
    network: "BeliefNetwork", known: Answer, query: list[str], samples: int | None, seed: int
) -> Answer:
    from tonttu.networks.evidence import Catalogue

    names = Catalogue(network.variables.values()).names(query or network.variables)
    if not samples:
        asked = {name: network.marginal(name, known) for name in query}
        return {"marginals": asked or network.marginals(known)}
    estimate = network.estimate(known, samples=samples, rng=seed)
    if estimate.effective_samples < _FEW_SAMPLES:
        warn(f"these samples are worth only {estimate.effective_samples:.0f}, so take many more")
    return {
        "marginals": {name: estimate.marginals[name] for name in names},
        "standard_errors": {name: estimate.standard_errors[name] for name in names},
        "effective_samples": estimate.effective_samples,
    }


def _decisions(network: "DecisionNetwork", known: Answer, value_of: list[str]) -> Answer:
    strategy = network.solve(known)
    policies = {
        decision: [
            {"if": dict(zip(policy.parents, case, strict=True)), "then": option}
            for case, option in policy.choices.items()
        ]
        for decision, policy in strategy.policies.items()
    }
    return {
        "expected_utility": strategy.expected_utility,
        "choice": asdict(network.decide(known)) if policies else None,
        "policies": policies,
        "value_of_information": {n: network.value_of_information(n, known) for n in value_of},
    }


def _show(answer: Answer) -> None:
    from tonttu.networks.pictures import percent

    header, rows = ["Variable", "Probabilities"], []
    for name, marginal in answer["marginals"].items():
        listed = ", ".join(f"{state} {percent(chance)}" for state, chance in marginal.items())
        seen = answer["evidence"].get(name)
        rows.append([name, f"{seen} (given)" if isinstance(seen, str) else listed])
    if best := answer.get("most_probable"):
        header.append("Explanation")
        rows = [[*row, best["states"][row[0]]] for row in rows]
    show_table(header, rows)
    lines = []
    if best:
        lines.append(f"The explanation has a probability of {percent(best['probability'])}.")
    if errors := answer.get("standard_errors"):
        worst = max(max(row.values()) for row in errors.values())
        lines.append(
            f"Estimated from samples worth {answer['effective_samples']:,.0f} unweighted ones. "
            f"The largest standard error is {100 * worst:.2g} percentage points."
        )
    if "policies" in answer:
        lines += _advice(answer)
    for line in lines:
        say(line)


def _advice(answer: Answer) -> Iterable[str]:
    if choice := answer["choice"]:
        worths = ", ".join(f"{o} {worth:.6g}" for o, worth in choice["expected_utilities"].items())
        when = f"without seeing {', '.join(choice['unseen'])}" if choice["unseen"] else "now"
        yield f"Best {when}: {choice['decision']} = {choice['best']} (expected utilities: {worths})"
    yield f"The best strategy has an expected utility of {answer['expected_utility']:.6g}."
    for decision, cases in answer["policies"].items():
        for case in cases[:_LONGEST_POLICY]:
            condition = " and ".join(f"{name} = {state}" for name, state in case["if"].items())
            yield f"  {decision} = {case['then']}" + f" if {condition}" * bool(condition)
        if cases[_LONGEST_POLICY:]:
            yield f"  ... and {len(cases) - _LONGEST_POLICY:,} more cases, which --json lists"
    for name, worth in answer["value_of_information"].items():
        yield f"Seeing {name} before {choice['decision']} is worth {worth:.6g}."
