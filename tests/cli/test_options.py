import json
import os
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from pathlib import Path

import pytest

from benchmarks import nadm, step
from tadect.cli import check, label, main
from tadect.schema.errors import InputError

COMMANDS = [(check, []), (label, ["reports.csv"]), (nadm, []), (step, [])]


def parsed(command, *arguments):
    parser = ArgumentParser()
    command.declare(parser)
    return parser.parse_args(arguments)


@pytest.mark.parametrize(("command", "start"), COMMANDS)
def test_only_the_last_configfile_option_counts_and_the_dropped_file_is_named(
    command, start, capsys
):
    options = parsed(command, *start, "--configfile", "a.yaml", "--configfile", "b.yaml")
    assert options.configfile == [Path("b.yaml")]
    assert "a.yaml is not read" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "start"), COMMANDS)
def test_the_files_after_one_option_are_all_read(command, start, capsys):
    options = parsed(command, *start, "--configfiles", "a.yaml", "b.yaml")
    assert options.configfile == [Path("a.yaml"), Path("b.yaml")]
    assert not capsys.readouterr().err


def test_the_reports_to_label_may_follow_the_overlay(tmp_path, capsys):
    overlay, reports = tmp_path / "mine.yaml", tmp_path / "1.txt"
    overlay.write_text(json.dumps({"seeds": [1]}))
    reports.write_text("Mild edema.")
    main(["label", "--configfile", str(overlay), str(reports), "--explain"])
    assert "positive" in capsys.readouterr().out
    with pytest.raises(InputError, match="Name the REPORTS"):
        label.run(parsed(label, "--configfile", str(overlay), "--explain"))


def test_text_is_printed_whole_under_an_ascii_locale(tmp_path):
    (tmp_path / "a.csv").write_text("id,report\nétude,Mild edema.\n")
    command = [sys.executable, "-m", "tadect", "label", tmp_path / "a.csv", "--explain"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    assert "étude" in subprocess.check_output(command, env=ascii_only, encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("label a --report-column findings --report-column impression", "--report-column is given"),
        ("score a --references b --references c", "--references is given twice"),
        ("predict a --run b --lateral c --lateral d", "--lateral is given twice"),
        ("set-aside --remove a --remove b", "followed by all of its values"),
        ("score a --header --no-header", "not allowed with argument --header"),
    ],
)
def test_a_repeated_option_is_refused_by_name(line, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert said in capsys.readouterr().err


def test_the_version_is_that_of_the_package(repository, capsys):
    declared = tomllib.loads((repository / "pyproject.toml").read_text())["project"]["version"]
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"tadect {declared}\n"
