"""An interview as versioned JSON data."""

import json
from contextlib import AbstractContextManager
from dataclasses import fields
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from tonttu.core import InputError
from tonttu.core.documents import Format
from tonttu.regret.problem import Problem
from tonttu.regret.questions import Question, Reply

if TYPE_CHECKING:
    from tonttu.regret.interview import Interview

_SETTINGS = "slip", "confidence", "strategy", "kinds", "priced", "lookahead", "method", "seed"
_FORMAT = Format("tonttu interview", ["weights", *_SETTINGS, "history", "pending"])


def to_data(interview: "Interview") -> dict[str, Any]:
    """Return data that shares nothing with the interview."""
    history = [
        {"question": _question_data(reply.question), "answer": reply.answer}
        | {"slip": reply.slip, "asked": reply.asked}
        for reply in interview.history
    ]
    data = _FORMAT.data({"weights": _names(interview.problem)})
    data |= {key: getattr(interview, key) for key in _SETTINGS}
    data |= {"history": history, "pending": interview.pending and _question_data(interview.pending)}
    return dict(json.loads(json.dumps(data)))


def from_data(problem: Problem, data: Any) -> tuple[dict[str, Any], list[Reply], Question | None]:
    """Return the settings, the history and the pending question, for the interview to check."""
    with _FORMAT.take(data):
        if data["weights"] != _names(problem):
            raise InputError(
                f"the interview was about the weights {data['weights']!r:.200}, "
                f"but this problem has {_names(problem)!r:.200}"
            )
        history = [
            Reply(Question(**entry["question"]), entry["answer"], entry["slip"], entry["asked"])
            for entry in data["history"]
        ]
        pending = None if data["pending"] is None else Question(**data["pending"])
        return {key: data[key] for key in _SETTINGS} | {"kinds": [*data["kinds"]]}, history, pending


def write(data: dict[str, Any], path: str | PathLike[str]) -> None:
    """Write what `to_data` returned."""
    _FORMAT.write(path, data)


def opened(path: str | PathLike[str]) -> AbstractContextManager[dict[str, Any]]:
    """Give a file's data, and add its place to errors in using them."""
    return _FORMAT.read(path)


def _names(problem: Problem) -> Any:
    return json.loads(json.dumps(list(problem.names), default=str))


def _question_data(question: Question) -> dict[str, Any]:
    data = {each.name: getattr(question, each.name) for each in fields(question)}
    return data | {side: np.asarray(data[side]).tolist() for side in ("first", "second")}
