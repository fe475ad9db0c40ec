"""`tonttu elicit`: find out what a reward is by asking, or compare ways of asking."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonttu.cli.options import AsJson, check_outputs
from tonttu.cli.showing import Bars, say, show_json, show_table, warn
from tonttu.core import InputError, Place, write_files

if TYPE_CHECKING:
    from tonttu import regret

_ROWS = 25  # The most states that are listed in a terminal.
_CHOICES = {"1": "first", "2": "second"}
_YES_OR_NO = {"y": "first", "yes": "first", "n": "second", "no": "second"}
_OTHERS = {"=": "no preference", "s": "skip", "u": "undo", "q": "quit"}
_INTRODUCTION = (
    "A weight is what one unit of something is worth to you, in the units of the model's rewards.\n"
    "A loss is how much more the best policy for your true weights would earn, in all."
)
_PICTURES = ".png", ".svg", ".pdf"


def elicit(
    model: Annotated[
        Path | None, typer.Argument(help="An MDP with bounds on its rewards or weights, as JSON.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="Keep each answer in this file, and resume from it.")
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(help="evoi (the default), worst-case-evoi, current-solution or largest-gap."),
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            help="What to ask about: bound (the default), policies, trajectories, occupancy or "
            "factor. Repeat it for several."
        ),
    ] = None,
    priced: Annotated[
        bool | None, typer.Option(help="Whether comparisons come with a price, as by default.")
    ] = None,
    lookahead: Annotated[
        int | None, typer.Option(help="Questions that evoi plans at a time: 1 (the default) to 3.")
    ] = None,
    slip: Annotated[
        float | None,
        typer.Option(help="The chance of a wrong answer: by default 0.1, or 0 with --simulate."),
    ] = None,
    confidence: Annotated[
        float | None, typer.Option(help="The chance that the bound holds, 0.95 by default.")
    ] = None,
    until: Annotated[
        float, typer.Option(min=0, max=1, help="Stop at this share of the first bound.")
    ] = 0.01,
    questions: Annotated[int, typer.Option(min=0, help="Stop after this many questions.")] = 60,
    simulate: Annotated[
        bool,
        typer.Option(
            "--simulate",
            help="Compare the strategies on simulated people: on MODEL, or without it on random "
            "MDPs and on sharing out servers.",
        ),
    ] = False,
    people: Annotated[int, typer.Option(min=1, help="How many to simulate.")] = 5,
    plot: Annotated[
        Path, typer.Option(help="Where --simulate draws its plot: .png, .svg or .pdf.")
    ] = Path("regret.png"),
    seed: Annotated[int | None, typer.Option(min=0, help="For all that is random.")] = None,
    as_json: AsJson = False,
) -> None:
    """Ask a few questions about an unknown reward, and give the policy that is then safest."""
    given = {"strategy": strategy, "kinds": kind or None, "priced": priced, "slip": slip}
    given |= {"lookahead": lookahead, "confidence": confidence, "seed": seed}
    settings = {key: value for key, value in given.items() if value is not None}
    if simulate:
        if save:
            raise InputError("--simulate has no answers to save; leave out --save")
        if plot.suffix.lower() not in _PICTURES:
            raise InputError(f"a plot's name must end in {', '.join(_PICTURES)}", Place(plot))
        check_outputs([plot], [model])
        _simulate(model, settings, people, questions, until, plot, as_json)
        return
    if model is None:
        raise InputError("name a MODEL to ask about, or use --simulate")
    check_outputs([save], [model])
    interview, first = _begin(model, save, settings)
    say(_INTRODUCTION, aside=as_json)
    _converse(interview, save, questions, until * first, as_json)
    _conclude(interview, as_json)


def _begin(
    model: Path, save: Path | None, settings: dict[str, Any]
) -> tuple["regret.Interview", float]:
    """Return a new or resumed interview, and its bound before any answer."""
    from tonttu import regret

    problem = regret.read(model)
    if not (save and save.exists()):
        interview = regret.Interview(problem, **{"kinds": ["bound"], **settings})
        return interview, interview.advice.bound
    data = regret.Interview.load(problem, save).to_data() | settings
    unasked = regret.Interview.from_data(problem, data | {"history": [], "pending": None})
    return regret.Interview.from_data(problem, data), unasked.advice.bound


def _converse(
    interview: "regret.Interview", save: Path | None, questions: int, enough: float, aside: bool
) -> None:
    """Ask until the bound is small enough. With `aside`, standard output is left for the result."""
    while interview.asked < questions and interview.advice.bound > enough:
        if (question := interview.ask()) is None:
            break
        say(f"\n{_standing(interview)}\nQuestion {interview.asked + 1}.", aside=aside)
        say(question.text, aside=aside)
        if (said := _listen(question.kind == "bound", aside)) == "quit":
            break
        try:
            if said == "undo":
                interview.undo()
            else:
                interview.answer(said)
        except InputError as error:
            warn(str(error))
        if save:
            interview.save(save)
    if save:
        interview.save(save)


def _listen(is_bound: bool, aside: bool) -> str:
    keys = (_YES_OR_NO if is_bound else _CHOICES) | _OTHERS
    keys |= {word: word for word in _OTHERS.values()}
    others = ", ".join(f"{key} {word}" for key, word in _OTHERS.items())
    while True:
        typer.echo(f"[{'y or n' if is_bound else '1 or 2'}; {others}] ", nl=False, err=aside)
        try:
            line = sys.stdin.readline() or "q"
        except KeyboardInterrupt:
            line = "q"
        if said := keys.get(line.strip().lower()):
            return said
        say(f"{line.strip()!r} is not one of those.", aside=aside)


def _standing(interview: "regret.Interview") -> str:
    advice = interview.advice
    surety = (
        f"with {advice.confidence:.0%} confidence" if interview.slip else "if no answer is wrong"
    )
    bound = 0 if advice.bound < 1e-6 and interview.is_settled else advice.bound
    return f"The safest policy loses at most {bound:.4g}, {surety}."


def _conclude(interview: "regret.Interview", as_json: bool) -> None:
    from tonttu.regret.proposals import name_text

    advice, model = interview.advice, interview.problem.model
    actions = [name_text(model.action_names[action]) for action in advice.policy.tolist()]
    weights = [*zip(map(name_text, interview.problem.names), advice.weights.tolist(), strict=True)]
    policy = [*zip(map(name_text, model.state_names), actions, strict=True)]
    if as_json:
        facts = {
            "questions": interview.asked,
            "bound": advice.bound,
            "confidence": advice.confidence,
        }
        show_json(facts | {"weights": dict(weights), "policy": dict(policy)})
        return
    say()
    worth = [(name, f"{weight:.3g}") for name, weight in weights]
    for header, rows in (["Weight", "Best guess"], worth), (["State", "Action"], policy):
        show_table(header, rows[:_ROWS])
        if len(rows) > _ROWS:
            say(f"--json lists all {len(rows):,} {header[0].lower()}s.")
    say(f"Questions asked: {interview.asked}. {_standing(interview)}")


def _simulate(
    model: Path | None,
    settings: dict[str, Any],
    people: int,
    questions: int,
    until: float,
    plot: Path,
    as_json: bool,
) -> None:
    import numpy as np

    from tonttu import regret
    from tonttu.regret import plots, samples

    settings, seed = {"kinds": ["bound"], "slip": 0, **settings}, settings.get("seed", 0)
    strategies = [settings.pop("strategy")] if "strategy" in settings else regret.STRATEGIES
    seeds = range(seed * people, (seed + 1) * people)
    if model:
        problems = {model.name: [regret.read(model)] * people}
    else:
        problems = {
            "Random MDPs, 5 states and 3 actions": [
                samples.random_problem(5, 3, rng=n) for n in seeds
            ],
            "Sharing out servers": [samples.servers()] * people,
        }
    results: dict[str, dict[str, list[regret.Trace]]] = {title: {} for title in problems}
    with Bars() as bars:
        show, done = bars.start("Interviewing"), 0
        for title, cases in problems.items():
            for strategy in strategies:
                traces = results[title][strategy] = []
                for person, problem in zip(seeds, cases, strict=True):
                    interview = regret.Interview(problem, strategy=strategy, **settings)
                    rng = np.random.default_rng([person, 1])
                    traces.append(
                        regret.simulate(interview, questions=questions, until=until, rng=rng)
                    )
                    show((done := done + 1) / len(problems) / len(strategies) / people)
    picture = io.BytesIO()
    plots.plot(results).savefig(picture, format=plot.suffix[1:].lower(), dpi=130)
    write_files({plot: picture.getvalue()})
    rows = [
        {
            "problem": title,
            "strategy": strategy,
            "questions": float(np.mean([trace.questions for trace in traces])),
            "regret_left": plots.mean_curve(traces).tolist(),
        }
        for title, by_strategy in results.items()
        for strategy, traces in by_strategy.items()
    ]
    _show_simulated(rows, plot, as_json)


def _show_simulated(rows: list[dict[str, Any]], plot: Path, as_json: bool) -> None:
    if as_json:
        show_json(rows)
        return
    cells = (
        [row["problem"], row["strategy"], row["questions"], 100 * row["regret_left"][-1]]
        for row in rows
    )
    show_table(["Problem", "Strategy", "Questions", "Regret left, %"], cells)
    say(f"These are means over simulated people. The plot is in {plot}.")
