"""The API reference, from the signatures and docstrings of each package's public names."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from docstring_parser import DocstringStyle, parse

PACKAGE = "signing_at_scale"
MODULE_PREFIX = re.compile(r"\b(?:[a-z_]\w*\.)+(?=[A-Z]|ndarray|device)")
SOURCE_NOTEBOOK = re.compile(r"File to edit: (?:\.\./)+(\S+\.ipynb)")
LONGEST_DEFAULT = 30  # characters


def _parameter(parameter: inspect.Parameter) -> str:
    """A parameter as it would be typed. A long default, such as a preset or a bundled file's path, is left out."""
    default = parameter.default
    if default is not parameter.empty and (len(repr(default)) > LONGEST_DEFAULT or isinstance(default, Path)):
        parameter = parameter.replace(default=...)
    return MODULE_PREFIX.sub("", str(parameter)).replace("Ellipsis", "...")


def _signature(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [_parameter(parameter) for parameter in signature.parameters.values() if parameter.name != "self"]
    text = f"{name}(" + "".join(f"\n    {parameter}," for parameter in parameters) + "\n)"
    if len(parameters) < 2:
        text = f"{name}({''.join(parameters)})"
    if signature.return_annotation not in (signature.empty, None) and not inspect.isclass(function):
        text += " -> " + MODULE_PREFIX.sub("", inspect.formatannotation(signature.return_annotation)).strip("'")
    return f"```python\n{text}\n```"


def _described(thing: Any) -> Iterator[str]:
    docstring = parse(inspect.getdoc(thing) or "", DocstringStyle.GOOGLE)
    yield docstring.description or ""
    for kind, title in {"param": "Arguments", "attribute": "Attributes"}.items():
        if items := [item for item in docstring.params if item.args[0] == kind]:
            yield f"**{title}:**"
            yield "\n".join(f"- `{item.arg_name}`: {' '.join(str(item.description).split())}" for item in items)
    if docstring.returns:
        yield f"**Returns:** {docstring.returns.description}"
    for example in docstring.examples:
        yield f"```python\n{example.description}\n```"


def _members(name: str, owner: type) -> Iterator[str]:
    for member_name, member in vars(owner).items():
        is_public = not member_name.startswith("_") or member_name == "__call__"
        if not is_public or not member.__doc__:
            continue
        if isinstance(member, (property, cached_property)):
            yield f"### `{name}.{member_name}`"
            yield from _described(member)
        elif inspect.isroutine(member):
            yield f"### `{name}.{member_name}`"
            yield _signature(member_name, getattr(owner, member_name))
            yield from _described(getattr(owner, member_name))


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"## {name}"
    if not (inspect.isclass(thing) and issubclass(thing, Exception)):
        yield _signature(name, thing)
    yield from _described(thing)
    source = SOURCE_NOTEBOOK.search(inspect.getsource(import_module(thing.__module__)))
    if source:
        yield f"[The notebook that defines it](../{source[1]})"
    if inspect.isclass(thing):
        yield from _members(name, thing)


def reference_page(package_name: str) -> str:
    """The page of a package. What the root exports is described on the root's page alone."""
    package = import_module(package_name)
    at_root = import_module(PACKAGE).__all__
    parts = [f"# {package_name}", package.__doc__ or ""]
    for name in package.__all__:
        if package_name != PACKAGE and name in at_root:
            parts += [f"## {name}", f"See [`{PACKAGE}.{name}`]({PACKAGE}.md#{name.lower()})."]
        else:
            parts += _entry(name, getattr(package, name))
    return "\n\n".join(filter(None, parts)) + "\n"
