"""Replaying many homes, or one at many dark costs, on whichever back end joblib is set to."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs

from tonttu.core import InputError, Place, TonttuError
from tonttu.home.inputs import check_lit, read_together


class Files(NamedTuple):
    """One home's files. The workers read them, so they must see the same paths."""

    name: str
    histories: Sequence[Path]
    home: Path
    model: Path | None = None

    @classmethod
    def in_folder(
        cls, folder: Path, home: Path = Path("home.toml"), model: Path | None = None
    ) -> "Files":
        """Return the files of a folder, whose histories are those named `history*`."""
        histories = [x for x in sorted(folder.glob("history*")) if not x.name.endswith(_SQLITES)]
        return cls(str(folder), histories, folder / home, model and folder / model)


_SQLITES = ("-wal", "-shm")  # What lies beside a database that is in use.


def replay_many(
    homes: Sequence[Files], dark_costs: Sequence[float | None] = (None,), *, jobs: int = -1
) -> Iterator[dict[str, Any]]:
    """Yield the figures of each home at each dark cost, in order, as `replay --json` gives them.

    Each also has the `home`'s name and its `warnings`. A home that fails has an `error` instead of
    figures, and the others go on. `jobs` is how many run at once, or -1 for one a processor.
    """
    # A home's costs share its learning, so they are split up only to keep idle workers busy.
    size = max(1, min(len(dark_costs), len(homes) * len(dark_costs) // effective_n_jobs(jobs)))
    tasks = (
        delayed(_replay)(_absolute(files), dark_costs[at : at + size])
        for files in homes
        for at in range(0, len(dark_costs), size)
    )
    for results in Parallel(jobs, return_as="generator")(tasks):
        yield from results


def _absolute(files: Files) -> Files:
    histories = [path.absolute() for path in files.histories]
    return Files(
        files.name, histories, files.home.absolute(), files.model and files.model.absolute()
    )


def _replay(files: Files, dark_costs: Sequence[float | None]) -> list[dict[str, Any]]:
    from tonttu.home.trial import Trial  # Only the workers need Numba.

    try:
        if not files.histories:
            raise InputError("has no file named history*", Place(files.name))
        home, history, warnings = read_together(files.histories, files.home)
        check_lit(home, files.home)
        trial = Trial(history, home, files.model)
        figures = [{"warnings": warnings, **trial.run(cost).as_data()} for cost in dark_costs]
    except Exception as error:
        fault = str(error) if isinstance(error, TonttuError) else repr(error)
        figures = [{"dark_cost": cost, "error": fault} for cost in dark_costs]
    return [{"home": files.name, **each} for each in figures]
