"""A policy file as plain values, each of which can be traced to its line."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from mlgate.errors import PolicyError, UnreachableError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""After aliases are expanded."""

_TEXT_TAG = "tag:yaml.org,2002:str"
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_CODE = re.compile(r"0\d+")
_CURLY_QUOTED = re.compile("[\u201c\u2018\u201e].*[\u201d\u2019\u201c]")


@dataclass(frozen=True)
class Document:
    path: Path
    values: Any
    root: Node

    def line(self, location: Iterable[object]) -> int:
        """The line of the deepest key or item on this path that the file has."""
        node, mark = self.root, self.root.start_mark
        for step in location:
            if isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                mark = node.start_mark
            elif isinstance(node, MappingNode):
                for key, value in node.value:
                    if key.value == str(step):
                        node, mark = value, key.start_mark
        return int(mark.line) + 1


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreachableError(f"The policy {path} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise PolicyError(f"The policy {path} is larger than the limit of {MAX_BYTES:,} bytes.")

    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(content)
        if root is None:
            raise PolicyError(f"The policy {path} is empty.")
        _prepare(root, path)
        return Document(path, yaml.constructor.construct_document(root), root)
    except MaxDepthExceededError:
        raise _too_deep(path) from None
    except ReaderError as error:
        raise PolicyError(f"The policy {path} is not UTF-8 text at byte {error.position}; save it as UTF-8.") from None
    except MarkedYAMLError as error:
        problem = error.problem.replace(r"character '\t' that cannot start any token", "a tab; indent with spaces")
        mark = error.context_mark if "flow" in (error.context or "") else error.problem_mark
        if pasted := [number for number, line in enumerate(content.splitlines(), 1) if _NO_BREAK_SPACE in line]:
            problem += f"; line {pasted[0]} has a no-break space, as text pasted from a web page often does"
        raise PolicyError(f"{path}, line {mark.line + 1}: This is not valid YAML: {problem}.") from None
    except (ValueError, TypeError) as error:
        raise PolicyError(f"The policy {path} holds a value that cannot be read: {error}.") from None


def _prepare(root: Node, path: Path) -> None:
    """Refuse what aliases blow up or a word processor has quoted, and keep codes such as 007 as text."""
    waiting, count = [(root, 1)], 1
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise _too_deep(path)
        if isinstance(node, MappingNode | SequenceNode):
            children = node.value if isinstance(node, SequenceNode) else [part for pair in node.value for part in pair]
            count += len(children)
            if count > MAX_VALUES:
                raise PolicyError(f"The policy {path} expands to more than the limit of {MAX_VALUES:,} values.")
            waiting.extend((child, depth + 1) for child in children)
        elif _CODE.fullmatch(node.value):
            node.tag = _TEXT_TAG
        elif isinstance(node, ScalarNode) and not node.style and _CURLY_QUOTED.fullmatch(node.value):
            line = node.start_mark.line + 1
            raise PolicyError(f"{path}, line {line}: The quotes in {node.value} are curly; type straight ones.")


def _too_deep(path: Path) -> PolicyError:
    return PolicyError(f"The policy {path} is nested deeper than the limit of {MAX_DEPTH} levels.")
