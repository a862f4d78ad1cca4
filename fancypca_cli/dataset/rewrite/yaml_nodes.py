"""YAML as a tree of nodes, which keeps each value's text and line, and expands no alias."""

from typing import Any

import yaml

from ...errors import BadFile
from ...files import MEGABYTE, check_size

SIZE_LIMIT = 10 * MEGABYTE


def compose(data: bytes) -> Any:
    """The keys that `<<` merges into the top mapping become its own."""
    check_size(len(data), SIZE_LIMIT)
    try:
        document = yaml.compose(data, yaml.SafeLoader)
    except RecursionError:
        raise BadFile("nested too deeply") from None
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<byte string>",', "in").split())
        raise BadFile(f"not valid YAML in UTF-8: {problem}") from error
    if isinstance(document, yaml.MappingNode):
        _merge(document)
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in document.value):
            raise BadFile("one of its keys is a list or a mapping, which no loader accepts")
    return document


def _merge(document: yaml.MappingNode) -> None:
    pending, seen = as_list(value_of(document, "<<")), {id(document)}
    document.value = [pair for pair in document.value if pair[0].value != "<<"]
    while pending:
        merged = pending.pop(0)
        if isinstance(merged, yaml.MappingNode) and id(merged) not in seen:
            seen.add(id(merged))
            pending += as_list(value_of(merged, "<<"))
            taken = {"<<", *(text_of(key) for key, _ in document.value)}
            document.value += [pair for pair in merged.value if text_of(pair[0]) not in taken]


def is_nothing(node: yaml.Node | None) -> bool:
    return node is None or node.tag == "tag:yaml.org,2002:null"


def value_of(node: yaml.Node | None, key: str) -> yaml.Node | None:
    if not isinstance(node, yaml.MappingNode):
        return None
    return next((value for name, value in node.value if name.value == key), None)


def as_list(node: yaml.Node | None) -> list[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    return [] if node is None or is_nothing(node) else [node]


def text_of(node: yaml.Node | None) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) and not is_nothing(node) else ""
