import re

import numpy as np
import pytest
from typer.testing import CliRunner

from tonttu.cli import app
from tonttu.core import InputError
from tonttu.home.heating.model import Override
from tonttu.home.heating.planning import FEATURES, USUAL_WEIGHTS
from tonttu.home.heating.questions import Comfort, comfort_weights
from tonttu.home.model import learn
from tonttu.home.model_file import model_text
from tonttu.home.simulator import Scenario, simulate
from tonttu.live.asking import Asking
from tonttu.live.heating import ANSWERS, answers
from tonttu.live.setup import model_key
from tonttu.live.store import Store

from ..web.flat import running_flat
from .heated import HOME, made_up_model

PRICED = "power_w = 2000\n[heating]\nprice_per_kwh = 0.2\n"


@pytest.fixture(autouse=True)
def _ask_though_little_is_at_stake(monkeypatch):
    """The made-up room is used like clockwork, so nearly one plan suits everybody."""
    monkeypatch.setattr(Comfort, "small", 0.001)


def comfort(home, **options):
    return Comfort(home, home.heating, made_up_model(home, **options), [])


def test_questions_are_in_money_only_if_power_and_price_are_known_and_in_the_homes_unit(home_with):
    assert re.fullmatch(
        r"[13] °C cooler .*, for [\d.]+ EUR less a month\?", comfort(home_with(PRICED)).ask().text
    )
    for more in "", "power_w = 2000":
        assert re.search(r"% less on the heating bill\?$", comfort(home_with(more)).ask().text)
    cooled = comfort(home_with(), unit="°F", mode="cool")
    assert re.fullmatch(r"[25] °F warmer .* cooling bill\?", cooled.ask().text)


def test_an_offer_means_what_it_says(home_with):
    offers = {offer.text: offer for offer in comfort(home_with(PRICED), used=(17, 22)).offers()}
    offer = offers["1 °C cooler in the evening, for 10 EUR less a month?"]
    # 2 kW at a duty of 0.35 holds 14 degrees, so a degree-hour is 0.01 EUR. A month has 152 such.
    assert offer.saving / offer.given_up["evening"] == pytest.approx(10 / 152 / 0.01, rel=0.15)


@pytest.mark.parametrize("true", [2, 40])
def test_a_households_answers_lead_to_its_weight_and_then_stop(home_with, true):
    topic, said = comfort(home := home_with(PRICED)), []
    topic.small, first = topic.loss / 3, topic.loss
    while (offer := topic.ask()) and len(said) < 25:
        agrees = offer.saving > true * sum(offer.given_up.values())
        said.append(offer._replace(answer="yes" if agrees else "no"))
        said[-1].tell(topic.interview)
    assert topic.loss < first / 3
    evening = comfort_weights(made_up_model(home), said)[FEATURES.index("evening")]
    assert (evening < 7) if true == 2 else (evening > 14)


def test_overrides_move_their_own_weight(home_with):
    colder = [Override(time=t, feature="morning", at_least=True, weight=21) for t in range(3)]
    model = made_up_model(home_with())
    assert comfort_weights(model, []) == USUAL_WEIGHTS
    weights = comfort_weights(model.model_copy(update={"overrides": colder}), [])
    assert weights[1] > 25
    assert np.allclose(weights[2:], 14, atol=3)


def test_answers_on_light_set_the_dark_cost_and_taking_them_back_restores_it():
    scenario, asking = Scenario(), Asking()
    home, history = scenario.home, simulate(scenario, days=2, seed=1).history
    kept = {model_key("lights"): model_text(learn(history, home))}
    question = asking.standing(home, kept.get).question
    costs = {}
    for reply in "yes", "no":
        kept[ANSWERS], costs[reply] = asking.reply(home, kept.get, question, reply)
        changed = home.model_copy(update={"dark_cost": costs[reply]})
        kept[ANSWERS], restored = asking.reply(changed, kept.get, question, "undo")
        assert restored == home.dark_cost
        question = asking.standing(home, kept.get).question
    assert costs["yes"] < costs["no"]


def test_an_answer_to_an_outdated_question_or_an_unknown_answer_changes_nothing(home_with):
    home, asking = home_with(), Asking()
    kept = {model_key("heating"): made_up_model(home).model_dump_json()}.get
    question = asking.standing(home, kept).question
    with pytest.raises(InputError, match="no longer the question"):
        asking.reply(home, kept, "Another?", "yes")
    with pytest.raises(InputError, match="Did you mean 'yes'"):
        asking.reply(home, kept, question, "yess")
    assert asking.standing(home, kept).answers == []


def test_the_terminal_and_the_page_share_one_interview(home_with, tmp_path):
    home, path = home_with(PRICED), tmp_path / "tonttu.db"
    with Store(path) as store:
        store.put(model_key("heating"), made_up_model(home).model_dump_json())
        store.commit()

    def ask(typed, *more):
        options = "--store", str(path), "--home", str(tmp_path / "home.toml")
        result = CliRunner().invoke(app, ["ask", *options, *more], input=typed)
        assert result.exit_code == 0, result.output
        return result.output

    shown = ask("maybe\nN\ny\nu\n")
    assert "not one of them" in shown
    assert "You could still be losing up to" in shown
    with running_flat(tmp_path, HOME + PRICED) as flat:
        standing = flat.ask("api/questions").json
        assert [reply for _, reply in standing["answers"]] == ["no"]
        page = flat.send("answer", question=standing["question"], answer="skip", back="./questions")
        assert f"{standing['question']} Skip" in page.text
        ask("u\nu\ne\nq\n", "--url", flat.url)
    with Store(path, read_only=True) as store:
        assert [said.answer for said in answers(store.get)] == ["no preference"]
