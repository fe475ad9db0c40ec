import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tonttu import pomdp
from tonttu.core import InputError, LimitError

HEAD = "discount: 0.5\nstates: a b c\nactions: go stay\nobservations: x y\n"
FILLED = HEAD + "T: * identity\nO: * uniform\n"

FACTORED = """<?xml version="1.0"?>
<pomdpx version="1.0"><Discount>0.5</Discount>
<Variable>
<StateVar vnamePrev="at0" vnameCurr="at1" fullyObs="true"><NumValues>2</NumValues></StateVar>
<StateVar vnamePrev="lamp0" vnameCurr="lamp1"><ValueEnum>dark lit</ValueEnum></StateVar>
<ObsVar vname="eye"><ValueEnum>dim bright</ValueEnum></ObsVar>
<ActionVar vname="do"><ValueEnum>stay walk</ValueEnum></ActionVar>
<RewardVar vname="pay"/><RewardVar vname="glare"/>
</Variable>
<InitialStateBelief>
<CondProb><Var>lamp0</Var><Parent>at0</Parent><Parameter>
<Entry><Instance>- -</Instance><ProbTable>1 0 0.2 0.8</ProbTable></Entry></Parameter></CondProb>
<CondProb><Var>at0</Var><Parent>null</Parent><Parameter type="TBL">
<Entry><Instance>-</Instance><ProbTable>uniform</ProbTable></Entry></Parameter></CondProb>
</InitialStateBelief>
<StateTransitionFunction>
<CondProb><Var>lamp1</Var><Parent>at1 lamp0</Parent><Parameter>
<Entry><Instance>* - -</Instance><ProbTable>identity</ProbTable></Entry>
<Entry><Instance>s1 dark *</Instance><ProbTable>0.5</ProbTable></Entry></Parameter></CondProb>
<CondProb><Var>at1</Var><Parent>do at0</Parent><Parameter>
<Entry><Instance>stay - -</Instance><ProbTable>identity</ProbTable></Entry>
<Entry><Instance>walk - -</Instance><ProbTable>0 1 1 0</ProbTable></Entry></Parameter></CondProb>
</StateTransitionFunction>
<ObsFunction><CondProb><Var>eye</Var><Parent>lamp1</Parent><Parameter>
<Entry><Instance>- -</Instance><ProbTable>0.9 0.1 0.3 0.7</ProbTable></Entry>
</Parameter></CondProb></ObsFunction>
<RewardFunction>
<Func><Var>pay</Var><Parent>do</Parent><Parameter>
<Entry><Instance>walk</Instance><ValueTable>-1</ValueTable></Entry></Parameter></Func>
<Func><Var>glare</Var><Parent>eye</Parent><Parameter>
<Entry><Instance>-</Instance><ValueTable>0 10</ValueTable></Entry></Parameter></Func>
</RewardFunction></pomdpx>"""


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8", **options):
        (tmp_path / "m.pomdp").write_bytes(text.encode(encoding))
        return pomdp.read(tmp_path / "m.pomdp", **options)

    return from_text


def moves(model):
    """Return the transitions as (actions, states, states)."""
    return model.transitions.toarray().reshape(*model.rewards.shape, -1).swapaxes(0, 1)


@pytest.mark.parametrize("seed", range(15))
def test_later_statements_replace_earlier_ones_as_assignments_do(read, seed):
    rng = np.random.default_rng(seed)
    tables = {"T": np.tile(np.eye(3), (2, 1, 1)), "O": np.full((2, 3, 2), 0.5)}
    tables["R"] = np.zeros((2, 3, 3, 2))
    axes = {"T": "ASS", "O": "ASO", "R": "ASSO"}
    names, lines = {"A": ["go", "stay"], "S": "abc", "O": "xy"}, []
    for key in rng.choice([*"TORR"], 25):
        given = axes[key][: rng.integers(1, len(axes[key]) + (key == "R"))]
        picks = [rng.integers(-1, len(names[axis])) for axis in given]
        words = [
            "*" if at < 0 else rng.choice([str(at), names[axis][at]])
            for at, axis in zip(picks, given, strict=True)
        ]
        values = rng.integers(0, 3, tables[key].shape[len(given) :]).astype(float)
        if key != "R":
            values[..., 0] += values.sum(axis=-1) == 0
            values /= values.sum(axis=-1, keepdims=True)
        tables[key][tuple(slice(None) if at < 0 else at for at in picks)] = values
        lines.append(f"{key}: {' : '.join(words)}\n{' '.join(map(str, values.ravel()))}")
    model = read(FILLED + "\n".join(lines))
    assert_allclose(moves(model), tables["T"])
    assert_allclose(model.observations, tables["O"])
    assert_allclose(model.rewards, np.einsum("ast,ato,asto->sa", *tables.values()))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: 0.25 0.75 0", [1, 3, 0]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start include: 0 1 2", [1, 1, 1]),
        ("start exclude: b", [1, 0, 1]),
    ],
)
def test_every_form_of_start_is_also_where_reset_leads(read, line, expected):
    model = read(f"{HEAD}{line}\nT: * identity\nT: go : * reset\nO: * uniform")
    assert_allclose([model.start, *moves(model)[0]], [np.divide(expected, sum(expected))] * 4)


def test_costs_are_negated_and_rounded_rows_rescaled(read):
    text = "values: cost\n" + FILLED + "T: go : a 0.33333 0.33333 0.33333\nR: go : b : * : * 4"
    model = read(text, discount=0.25)
    assert (model.rewards[1, 0], model.discount) == (-4, 0.25)
    assert_allclose(moves(model)[0, 0], 1 / 3, rtol=1e-15)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_type_it_gives_the_same_model(read, tiger, tiger_file, encoding):
    text = tiger_file.read_text().replace("discount:", "# Tiikeri ä\n\nDiscount :")
    text = text.replace("T: ", "t:").replace("uniform", "UNIFORM # a: b").replace("\n", "\r\n")
    model = read(text.replace("  ", "\t"), encoding)
    assert_array_equal(moves(model), moves(tiger))
    assert_array_equal(model.observations, tiger.observations)
    assert_array_equal(model.rewards, [[-1, -100, 10], [-1, 10, -100]])


def test_states_may_be_named_like_keywords(read):
    text = "discount: 0\nstates: T R\nactions: O\nobservations: 1\nO: O uniform\nT: O : * : R 1"
    assert_array_equal(moves(read(text)), [[[0, 1], [0, 1]]])


def test_a_wildcard_of_zeros_is_never_expanded(read):
    text = "discount: 0\nstates: 200000\nactions: 1\nobservations: 1\nO: * uniform\n"
    assert read(text + "T: * : * : * 0\nT: * : * : 7 1").transitions.nnz == 200_000


FAULTS = [
    (FILLED + "O: go : b\n0.4 0.7", ":8: observations on reaching 'b' under 'go' sum to 1.1"),
    (FILLED + "T: go : a : b -1", ":7: transitions from 'a' under 'go' include -1"),
    (HEAD + "O: * uniform", "m.pomdp: transitions from 'a' under 'go' sum to 0"),
    (FILLED + "T: stey identity", ":7: unknown action 'stey'. Did you mean 'stay'"),
    (FILLED + "T: go : 3 uniform", ":7: unknown state '3'. They are numbered from 0 to 2"),
    (FILLED + "T: go : a 1 0", ":7: this statement needs 3 numbers, not 2"),
    (FILLED + "R: go : a : * : * nan", ":7: expected a finite number, but found 'nan'"),
    (FILLED + "R: go : a : * : * 1,5", ":7: expected a finite number, but found '1,5'"),
    (FILLED + "O: go reset", ":7: 'reset' has no meaning here"),
    (FILLED + "T:", ":7: unknown action ''"),
    (FILLED + "stat: a", ":7: unknown keyword 'stat'. Did you mean 'start'"),
    (FILLED + "start: 0.5 0.5", ":7: the start needs 3 probabilities"),
    (FILLED + "start: 0.5 0.1 0", ":7: the start's probabilities sum to 0.6"),
    (FILLED + "discount: 0.1", ":7: 'discount:' is given twice"),
    (FILLED.replace("0.5", "95"), ":1: the discount must be one number from 0 to 1"),
    (FILLED.replace("a b c", "a b a"), ":2: two states are named 'a'"),
    (FILLED.replace("a b c", "2.5"), ":2: 2.5 cannot be the number of states"),
    (FILLED.replace("discount: 0.5", ""), "has no 'discount:' line"),
    ("My model\n" + FILLED, ":1: expected a heading such as 'states:', but found 'My'"),
    ("", "holds no model"),
    (FACTORED.replace("0.3 0.7", "0.3 0.8"), ":24:14: .* 'eye' given lamp1=lit sum to 1.1"),
    (FACTORED.replace("s1 dark", "s1 drak"), ":19:8: 'lamp0' has no value 'drak'. Did you"),
    (FACTORED.replace("0 1 1 0", "0 1"), "<ProbTable> needs 4 finite numbers"),
    (FACTORED.replace('"TBL"', '"DD"'), "the type 'DD' is not supported"),
    (FACTORED.replace(">lamp1</Parent>", ">lamp0</Parent>"), "'lamp0' cannot be in this"),
    (FACTORED.replace(">do at0<", ">do lamp1<"), "form a cycle"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_given_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_size_past_the_limits_is_refused(read):
    for text in [
        FILLED.replace("a b c", "99999999999"),
        FILLED.replace("x y", "99999999999"),
        FILLED.replace("a b c", "20000").replace("identity", "uniform"),
        FACTORED.replace(">2<", ">99999999999<"),
    ]:
        with pytest.raises(LimitError, match="past the limit"):
            read(text)


@pytest.mark.parametrize("names", [None, ["on", "off", "so-so"], ["a b", "T", "x\ny: #"]])
def test_writing_and_reading_loses_no_digit(random_model, tmp_path, names):
    drawn = random_model(5)
    model = pomdp.POMDP(
        drawn.transitions,
        drawn.sensing,
        drawn.rewards * 1e-7,
        2 / 3,
        start=drawn.start,
        state_names=names,
    )
    pomdp.write(model, tmp_path / "out.pomdp")
    again = pomdp.read(tmp_path / "out.pomdp")
    for field in ("observations", "rewards", "start", "discount"):
        assert_array_equal(getattr(again, field), getattr(model, field))
    assert_array_equal(moves(again), moves(model))
    assert list(again.state_names) == (names if names and "on" in names else [0, 1, 2])


def test_a_factored_model_is_flattened_with_its_visible_part(read, tmp_path):
    model = read(FACTORED)
    assert model.state_names == ("s0 dark", "s0 lit", "s1 dark", "s1 lit")
    assert model.observation_names == ("s0 dim", "s0 bright", "s1 dim", "s1 bright")
    to_first, to_second = [[1, 0, 0, 0], [0, 1, 0, 0]], [[0, 0, 0.5, 0.5], [0, 0, 0, 1]]
    assert_allclose(moves(model), [to_first + to_second, to_second + to_first])
    assert_allclose(model.observations, [np.kron(np.eye(2), [[0.9, 0.1], [0.3, 0.7]])] * 2)
    assert_allclose(model.rewards, [[1, 3], [7, 6], [4, 0], [7, 6]])
    assert_allclose(model.first_beliefs().toarray(), [[0.5, 0, 0, 0], [0, 0, 0.1, 0.4]])
    found = pomdp.solve(model, gap=1e-5)
    assert found.lower == pytest.approx(pomdp.solve(model, horizon=22).lower, abs=2e-5)
    with pytest.raises(InputError, match="part of the first state is seen"):
        pomdp.write(model, tmp_path / "out.pomdp")
