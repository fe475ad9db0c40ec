import pytest

from tonttu.core import InputError, Limit, LimitError
from tonttu.core.sexpr import read_forms


def test_lists_nest_and_comments_are_dropped():
    text = '(a (b 1.5) ()) ; (not this)\nc "x ; \\" (y" ; nor this'
    assert read_forms(text) == [["a", ["b", "1.5"], []], "c", '"x ; \\" (y"']


@pytest.mark.parametrize("text", ["", "  \n", "; only this", "\ufeff"])
def test_a_text_without_forms_is_empty(text):
    assert read_forms(text) == []


def test_every_item_knows_its_line_and_column():
    form = read_forms('; é\n(a (b\n  "c\n" (d))\te )', "f")[0]
    places = [form.place(), *(form.place(i) for i in range(4)), form[1].place(2)]
    assert list(map(str, places)) == ["f:2:1", "f:2:2", "f:2:4", "f:4:8", "f:4:10", "f:4:3"]


def test_a_language_may_say_what_an_atom_is():
    assert read_forms("(?x&~red)", atom=r'[^\s();"&~]+') == [["?x", "&", "~", "red"]]


def test_a_form_prints_as_it_reads():
    assert str(read_forms('( a\n(b  "c") )')[0]) == '(a (b "c"))'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a)\n(b (c)", "f:2:1: this '(' is never closed"),
        ("(a))", "f:1:4: this ')' closes nothing"),
        ('(a "b)', "f:1:4: this string is never closed"),
    ],
)
def test_an_unbalanced_text_is_refused_at_its_place(text, message):
    with pytest.raises(InputError) as caught:
        read_forms(text, "f")
    assert str(caught.value) == message


def test_nesting_and_size_stop_at_their_limits():
    assert read_forms("(" * 100 + ")" * 100)
    with pytest.raises(LimitError, match="f:1:101: 101 levels"):
        read_forms("(" * 100_000, "f")
    with pytest.raises(LimitError, match="4 characters"):
        read_forms("(ab)", size=Limit("characters", 3))
