"""What a regular expression may still match, once more text has come.

`re` only says whether a text matches now. Searching all of a growing text again and again takes
quadratic time, and searching only its end misses long matches. So we derive a second expression
that follows the same steps as the first, and succeeds as soon as a step reaches the end of the
text. Where it fails, or succeeds short of the end, no later text can change the outcome.

This reads the tree that `re` parses. A construct that is not known here is taken to depend on
all later text, which is slower but never wrong.
"""

import functools
import re
from collections.abc import Iterator
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

Node = tuple[Any, Any]  # an operation and its arguments

_CHARACTERS = (_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN)
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT)
_LOOKAROUNDS = (_parser.ASSERT, _parser.ASSERT_NOT)
_REFERENCES = (_parser.GROUPREF, _parser.GROUPREF_EXISTS)
_CONTEXT_FREE = (*_CHARACTERS, *_REPEATS, _parser.BRANCH, _parser.SUBPATTERN)
_END, _LAST_LINE_END, _ALL_THE_REST = map(_parser.parse, (r"\Z", r"\n?\Z", "(?s:.*)"))


class Outlook:
    """What is known of one pattern before any text has come.

    `partial` is the second expression. `behind` is how many characters before a match can decide
    it. `needs` are expressions that every match contains, each with the most that it can span.
    """

    def __init__(self, pattern: re.Pattern[str]) -> None:
        tree = _parser.parse(pattern.pattern, pattern.flags)
        self._state = tree.state
        nodes = list(_without_groups(tree))
        self.behind = 1 + sum(
            value[1].getwidth()[1]
            for kind, value in _walk(tree)
            if kind in _LOOKAROUNDS and value[0] < 0
        )
        self.needs = [(self._compile(run), run.getwidth()[1]) for run in self._runs(nodes) if run]
        self.partial = self._compile([*self._run_start(nodes), *self._partial(nodes, first=True)])

    def _runs(self, nodes: list[Node]) -> list[Any]:
        """The stretches that match a bounded text, whatever is around it."""
        runs = [self._tree([])]
        for node in nodes:
            if _is_context_free([node]) and self._tree([node]).getwidth()[1] < _parser.MAXREPEAT:
                runs[-1].append(node)
            else:
                runs.append(self._tree([]))
        return runs

    def _run_start(self, nodes: list[Node]) -> list[Node]:
        """If `x+y` fails at one `x`, it fails at those that follow: try only the first."""
        if nodes and nodes[0][0] in _REPEATS and not any(n[0] in _REFERENCES for n in _walk(nodes)):
            _, most, body = nodes[0][1]
            if most == _parser.MAXREPEAT and _is_character(body):
                return [(_parser.ASSERT_NOT, (-1, body))]
        return []

    def _partial(self, nodes: Any, first: bool = False) -> Any:
        return self._tree([self._step(node, first and not at) for at, node in enumerate(nodes)])

    def _step(self, node: Node, first: bool) -> Node:
        kind, value = node
        if kind in _CHARACTERS:  # `re` finds an unchanged first character many times faster
            return node if first else self._either([node], _END)
        if kind is _parser.SUBPATTERN:
            return kind, (None, *value[1:3], self._partial(value[3], first))
        if kind is _parser.BRANCH:
            return kind, (None, [self._partial(branch, first) for branch in value[1]])
        if kind in _REPEATS:
            least, most, body = value
            if not _is_character(body):
                return kind, (least, most, self._partial(body))
            return self._either([node], [(kind, (0, least, body)), *_END]) if least else node
        if kind is _parser.AT:
            return self._either(_LAST_LINE_END if value is _parser.AT_END else _END, [node])
        if kind in _LOOKAROUNDS and value[0] > 0:
            return self._either([(_parser.ATOMIC_GROUP, self._partial(value[1])), *_END], [node])
        if kind in _LOOKAROUNDS and _is_context_free(value[1]):
            return self._either(_END, [node])
        return self._either(_ALL_THE_REST)

    def _either(self, *branches: Any) -> Node:
        return _parser.BRANCH, (None, [self._tree(branch) for branch in branches])

    def _tree(self, nodes: Any) -> Any:
        return _parser.SubPattern(self._state, list(nodes))

    def _compile(self, nodes: Any) -> re.Pattern[str]:
        compiled: re.Pattern[str] = _compiler.compile(self._tree(nodes))
        return compiled


outlook_of = functools.lru_cache(128)(Outlook)


def _without_groups(nodes: Any) -> Iterator[Node]:
    """The nodes, with each group that sets no flags replaced by its content."""
    for kind, value in nodes:
        if kind is _parser.SUBPATTERN and not value[1] and not value[2]:
            yield from _without_groups(value[3])
        else:
            yield kind, value


def _walk(nodes: Any) -> Iterator[Node]:
    """The nodes at every depth."""
    for kind, value in nodes:
        yield kind, value
        parts = value if isinstance(value, tuple) else [value]
        for part in value[1] if kind is _parser.BRANCH else parts:
            if isinstance(part, _parser.SubPattern):
                yield from _walk(part)


def _is_character(nodes: Any) -> bool:
    return len(nodes) == 1 and nodes[0][0] in _CHARACTERS


def _is_context_free(nodes: Any) -> bool:
    return all(kind in _CONTEXT_FREE for kind, _ in _walk(nodes))
