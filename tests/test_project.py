"""What must hold of the tree as a whole."""

import ast
import os
import re
import subprocess
import sys
import zipfile
from shutil import copy, copytree, ignore_patterns

import pytest

from tadect.cli import main

LAYERS = [
    *("schema", "config", "files", "labelers", "models", "datasets", "metrics", "training"),
    *("methods", "evaluation", "workflow", "paper", "api", "cli", "__main__", "__init__"),
]


def test_imports_run_one_way_and_only_the_command_line_imports_snakemake(repository):
    package, against = repository / "src/tadect", []
    height = {name: place for place, name in enumerate(LAYERS)}
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in node.names:
                    top, other, *_ = [
                        *f"{getattr(node, 'module', '')}.{name.name}".strip(".").split("."),
                        "",
                    ]
                    if (top == "snakemake" and own != "cli") or (
                        top == "tadect" and other != own and height[other] >= height[own]
                    ):
                        against.append(f"{path.relative_to(package)} imports {top}.{other}")
    assert against == []


def test_only_methods_asks_for_a_kind_and_only_one_module_spells_a_results_path(repository):
    package, faults = repository / "src/tadect", []
    kind = re.compile(
        r'isinstance\(.*(TaDect|Architecture|ZeroShot|Outputs)Settings|"objective" (not )?in'
    )
    results_path = re.compile(
        r'seed\{|/ "(runs|data|cache|references|tables|logs)"|\}/(runs|data|cache)/'
        r'|"(run\.json|metrics\.jsonl|provenance\.json)"'
    )
    for path in [*package.rglob("*.py"), *repository.glob("scripts/*.py")]:
        text, is_of_kinds = path.read_text(), path.is_relative_to(package / "methods")
        if kind.search(text) and not is_of_kinds:
            faults.append(f"{path} asks for a method's kind")
        if results_path.search(text) and path != package / "schema/paths.py":
            faults.append(f"{path} spells a results path")
    assert faults == []


def test_init_lays_out_what_a_wheel_ships_and_replaces_nothing(repository, tmp_path):
    source, folder = tmp_path / "source", tmp_path / "my work"
    main(["init", str(source)])
    copytree(
        repository / "src", source / "src", ignore=ignore_patterns("*.egg-info", "__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        copy(repository / name, source)
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    main(["init", str(folder)])
    laid_out = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert (
        {name.partition("share/tadect/")[2] for name in names} - {""} == laid_out >= {"Snakefile"}
    )
    assert "tadect/paper/report.html" in names

    (folder / "config/config.yaml").write_text("mine")
    (folder / "Snakefile").unlink()
    with pytest.raises(SystemExit, match="Nothing was written"):
        main(["init", str(folder)])
    assert (folder / "config/config.yaml").read_text() == "mine" and not (
        folder / "Snakefile"
    ).exists()


@pytest.mark.parametrize(
    ("chosen", "spins"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "5"}, "5"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "None")],
)
def test_torchs_threads_spin_briefly_unless_the_user_has_chosen(chosen, spins, monkeypatch):
    for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    code = "import os, tadect; print(os.environ.get('GOMP_SPINCOUNT'))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | chosen)
    assert printed.decode().strip() == spins
