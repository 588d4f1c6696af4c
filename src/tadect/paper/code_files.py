"""The files of this package that a module's results depend on, found without importing it."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
DATA_SUFFIXES = (".yaml", ".html", ".csv")


@cache
def code_files(module: Path) -> tuple[Path, ...]:
    """Return the module, all that it imports from the package at any depth, and their data."""
    found, pending = {module}, [module]
    while pending:
        new = _used_by(pending.pop()) - found
        found |= new
        pending += [path for path in new if path.suffix == ".py"]
    return tuple(sorted(found))


@cache
def _used_by(module: Path) -> frozenset[Path]:
    """Return what it imports, and the files beside it that it names in full or by their suffix."""
    used, strings = set[Path](), set[str]()
    for node in ast.walk(ast.parse(module.read_bytes(), module)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            used.update(_imported(node, module))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.add(node.value)
    named = (path for path in _data_files(module.parent) if {path.name, path.suffix} & strings)
    return frozenset({*used, *named})


def _imported(node: ast.Import | ast.ImportFrom, module: Path) -> Iterator[Path]:
    top = (
        module.parents[node.level - 1] if isinstance(node, ast.ImportFrom) and node.level else None
    )
    parent = node.module.split(".") if isinstance(node, ast.ImportFrom) and node.module else []
    for alias in node.names:
        parts = [*parent, *alias.name.split(".")]
        if top or parts[0] == PACKAGE.name:
            # The last part is either a module, or a name that its parent defines.
            place = (top or PACKAGE.parent).joinpath(*parts)
            if source := _source(place) or _source(place.parent):
                yield source


@cache
def _source(place: Path) -> Path | None:
    paths = place.with_name(f"{place.name}.py"), place / "__init__.py"
    return next((path for path in paths if path.is_file()), None)


@cache
def _data_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.suffix in DATA_SUFFIXES]
