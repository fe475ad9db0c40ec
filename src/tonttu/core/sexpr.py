"""The one S-expression reader, for CLIPS and PDDL.

An atom is a plain `str`, spelled as in the text, so a string keeps its quotes. A list is a `Form`,
which can say where it and each of its items stand. Lines and columns are only worked out when
asked for, which keeps reading quick.
"""

import re
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from typing import NamedTuple

from tonttu.core.errors import InputError, Place
from tonttu.core.limits import Limit

SIZE = Limit("characters", 64 * 2**20)
NESTING = Limit("levels of nesting", 100)
_AT_ONCE = 2**22  # Characters. Splitting a text whole is quicker, but puts off finding a fault.


class _Source(NamedTuple):
    file: str | PathLike[str]
    text: str
    token: re.Pattern[str]
    start: int
    end: int

    def offset(self, number: int) -> int:
        """Return where in the text the token of that number starts."""
        tokens = self.token.finditer(self.text, self.start, self.end)
        match = next(islice(tokens, max(number, 0), None), None)
        return match.start(1) if match else self.end

    def place(self, offset: int) -> Place:
        line_start = self.text.rfind("\n", 0, offset) + 1
        return Place(self.file, self.text.count("\n", 0, offset) + 1, offset - line_start + 1)


class Form(list["Form | str"]):
    """The items between a pair of brackets."""

    __slots__ = ("_first", "_last", "_source")
    _source: _Source
    _first: int  # The numbers of the two brackets among the tokens of the text.
    _last: int

    def place(self, index: int | None = None) -> Place:
        """Return where the form opens, or where its item `index` starts.

        An index past the last item gives the closing bracket. This reads the text again, so call
        it to report a fault, not for every form. The form must not have been changed.
        """
        return self._source.place(self.offset(index))

    def offset(self, index: int | None = None) -> int:
        """Return the same place as a count of characters."""
        if index is None:
            return self._source.offset(self._first)
        sizes = (x._last - x._first + 1 if isinstance(x, Form) else 1 for x in self[:index])
        return self._source.offset(self._first + 1 + sum(sizes))

    def __str__(self) -> str:
        return f"({' '.join(map(str, self))})"


def read_forms(
    text: str,
    file: str | PathLike[str] = "<text>",
    *,
    atom: str = r'[^\s();"]+',
    size: Limit = SIZE,
    nesting: Limit = NESTING,
    span: tuple[int, int] | None = None,
) -> Form:
    """Return everything in `text` as the items of one form. A `;` starts a comment.

    `atom` is a regular expression, without groups, for an atom that is not a string. With `span`,
    only that slice of the text is read.

    >>> top = read_forms('; lamps\\n(on hall "all night")', "home.clp")
    >>> top
    [['on', 'hall', '"all night"']]
    >>> print(top[0].place(), top[0].place(1))
    home.clp:2:1 home.clp:2:5
    """
    size.check(len(text), Place(file))
    token = re.compile(rf'(?:\s++|;[^\n]*+)*+([()]|{atom}|"(?:[^"\\]++|\\(?s:.))*+"|\S|\Z)')
    text = text.removeprefix("\ufeff")
    source = _Source(file, text, token, *(span or (0, len(text))))
    form = top = Form()
    top._source, top._first = source, -1
    around: list[Form] = []
    words: Iterable[str] = (match[1] for match in token.finditer(text, source.start, source.end))
    if source.end - source.start < _AT_ONCE:
        words = token.findall(text, source.start, source.end)
    for number, word in enumerate(words):
        if word == "(":
            inner = Form()
            inner._source, inner._first = source, number
            form.append(inner)
            around.append(form)
            form = inner
            if len(around) > nesting.most:
                nesting.check(len(around), inner.place())
        elif word == ")":
            if not around:
                raise InputError("this ')' closes nothing", source.place(source.offset(number)))
            form._last = number
            form = around.pop()
        elif word == '"':
            raise InputError("this string is never closed", source.place(source.offset(number)))
        elif word:
            form.append(word)
        else:
            top._last = number
            break
    if around:
        # Any bracket inside may be the one that lacks its partner; the outermost is sure to.
        raise InputError("this '(' is never closed", [*around, form][1].place())
    return top
