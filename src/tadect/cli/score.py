"""Score generated reports against their references, with intervals."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tadect.cli.options import add_header, add_labeler, add_tests, starting_up
from tadect.schema.errors import InputError
from tadect.schema.paths import RECORD_FILE, REPORTS_FILE, ResultsPaths

if TYPE_CHECKING:
    from tadect.evaluation.comparison.systems import Request
    from tadect.files.pairs import Pairs

Encodings = dict[Path, str | None]


def declare(parser: ArgumentParser) -> None:
    declare_inputs(parser)
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="save as .tex, .md, .csv or else JSON; may be repeated",
    )
    parser.add_argument("--save-study-scores", type=Path, metavar="FILE", help="as CSV")
    add_tests(parser)
    parser.add_argument(
        "--export",
        type=Path,
        metavar="DIR",
        help="write the inputs of RadEval and CXR-Report-Metric",
    )


def declare_inputs(parser: ArgumentParser) -> None:
    """Declare the files and how they are read and scored, which `tadect rate` takes too."""
    parser.add_argument(
        "first",
        metavar="FILE",
        type=Path,
        help="a system's outputs, and perhaps the references: a table, lines, or a run's folder",
    )
    # Apart from the first, so that newer Pythons still accept these after an option.
    parser.add_argument("others", metavar="OTHER", type=Path, nargs="*", help="other systems'")
    parser.add_argument("--references", type=Path, metavar="FILE", help="where the first has none")
    for flag, metavar, kind, meaning in (
        ("--system", "NAME", str, "a system's name; once for each, in order; default: the file's"),
        (
            "--study-scores",
            "FILE",
            Path,
            "an outside metric's score for each study; may be repeated",
        ),
        ("--smaller-is-better", "NAME", str, "one of those metrics; may be repeated"),
    ):
        parser.add_argument(
            flag, metavar=metavar, type=kind, action="append", default=[], help=meaning
        )
    parser.add_argument(
        "--metrics",
        metavar="A,B",
        action="extend",
        type=lambda names: names.lower().replace(",", " ").split(),
        default=[],
        help="from RadEval: bertscore, f1chexbert, radgraph, radcliq, green, ratescore",
    )
    parser.add_argument(
        "--inputs",
        metavar="A,B",
        action="append",
        default=[],
        help="what a system saw: frontal (the default), lateral, indication, prior; "
        "once for all systems, or once for each",
    )
    parser.add_argument(
        "--train-reports",
        type=Path,
        metavar="FILE",
        help="for the constant report, known words, and R2Gen's vocabulary",
    )
    parser.add_argument(
        "--protocol",
        metavar="NAME",
        type=str.lower,
        default="whole",
        help="of the text metrics: whole (the default), or with --train-reports R2Gen's cut "
        "references: r2gen for IU X-ray, r2gen_mimic for MIMIC-CXR",
    )
    parser.add_argument("--pretokenized", action="store_true", help="split on white space only")
    parser.add_argument("--no-meteor", action="store_true", help="it takes most of the time")
    add_labeler(parser)
    for flag, meaning in (
        ("--id-column", "the ids; once for all files, or once for each in the order above"),
        ("--generated-column", "the outputs; once for all systems, or once for each"),
        ("--encoding", "default: UTF-8; once for all files, or once for each in the order above"),
    ):
        parser.add_argument(flag, metavar="NAME", action="append", default=[], help=meaning)
    parser.add_argument("--reference-column", metavar="NAME", help="the references")
    add_header(parser)


def run(options: Namespace) -> None:
    with starting_up():
        from tadect.evaluation.comparison.output import format_comparison, log_cautions, save
        from tadect.evaluation.comparison.study_scores import study_frame
        from tadect.evaluation.comparison.systems import compare
        from tadect.evaluation.typesetting import csv_text
        from tadect.files.pairs import export
        from tadect.schema.storage import write_text

    find_inputs(options)
    _check_outputs(options)
    comparison = compare(*read_inputs(options))
    # Printed first, so that a full disk does not cost the scores. The constant report is a
    # patient's, so it stays out of output that goes to a file.
    print(format_comparison(comparison, show_constant=sys.stdout.isatty()), flush=True)
    log_cautions(comparison)
    if options.save_study_scores:
        write_text(csv_text(study_frame(comparison)), options.save_study_scores)
    for path in options.out:
        save(comparison, path)
    if options.export:
        export(comparison.pairs, options.export)


def find_inputs(options: Namespace) -> None:
    options.reports = [options.first, *options.others]
    if not options.references:
        _take_references_of_run(options)


def read_inputs(options: Namespace) -> tuple["Pairs", list[str], "Request"]:
    """Return the arguments of `compare`, from the files that `find_inputs` has found."""
    from tadect.evaluation.comparison.systems import check_names

    names = _system_names(options)
    check_names(names)
    inputs = _inputs(options)
    encodings = dict(
        zip(inputs, _one_each(options.encoding, len(inputs), "--encoding"), strict=True)
    )
    pairs = _read_pairs(options.reports, options, encodings)
    return pairs, names, _request(options, names, pairs, encodings)


def _run_folder(path: Path) -> Path:
    return path.parent if path.name == REPORTS_FILE else path


def _take_references_of_run(options: Namespace) -> None:
    """Score a run against its section of its dataset's reports, while they are beside it."""
    from tadect.schema.stored_run import StoredRun

    folder = _run_folder(options.first).resolve()
    if (folder / RECORD_FILE).is_file() and len(folder.parents) > 3:
        run = StoredRun(folder)
        (splits,) = ResultsPaths.around(folder).data_files(run.record()["dataset"], "splits")
        if Path(splits).is_file():
            options.references = Path(splits)
            options.reference_column = options.reference_column or run.section


def _inputs(options: Namespace) -> list[Path]:
    paths = [*options.reports, options.references, *options.study_scores, options.train_reports]
    return [path for path in paths if path]


def _check_outputs(options: Namespace) -> None:
    from tadect.files.pairs import EXPORTED

    taken = {path.resolve() for path in _inputs(options)}
    exported = (options.export / name for name in EXPORTED if options.export)
    for path in filter(None, [*dict.fromkeys(options.out), options.save_study_scores, *exported]):
        if path.is_dir() or path.resolve() in taken:
            raise InputError(
                f"{path} is a folder, one of the inputs, or another output. Write somewhere else."
            )
        taken.add(path.resolve())
    if options.save_study_scores and options.save_study_scores.suffix.lower() != ".csv":
        raise InputError(f"{options.save_study_scores} would hold CSV. End its name with .csv.")


def _system_names(options: Namespace) -> list[str]:
    """Return the user's names, or else the shortest kind of name that tells the files apart."""
    from tadect.config.entries import CONSTANT

    paths = [_run_folder(path) for path in options.reports]
    if options.system and len(options.system) != len(paths):
        raise InputError(
            f"--system is given {len(options.system)} times, for {len(paths)} systems. "
            "Give it once for each."
        )
    candidates = (
        [path.stem for path in paths] if len(paths) > 1 else ["generated"],
        options.generated_column,
        [f"{path.absolute().parent.name}/{path.stem}" for path in paths],
        [f"{path.stem} {number}" for number, path in enumerate(paths, start=1)],
    )
    return options.system or next(
        names for names in candidates if len({*names} - {CONSTANT}) == len(paths)
    )


def _request(
    options: Namespace, names: list[str], pairs: "Pairs", encodings: Encodings
) -> "Request":
    from tadect.evaluation.comparison.study_scores import read_study_scores
    from tadect.evaluation.comparison.systems import Request, computed_metrics
    from tadect.files.report_files import ColumnOptions, ReportFile
    from tadect.labelers.choice import configured_scorers, named_labeler

    train_reports = None
    if options.train_reports:
        columns = ColumnOptions(encoding=encodings[options.train_reports])
        file = ReportFile(options.train_reports, columns, split="train")
        train_reports = file.texts("report")
        file.log_columns(report=file.column("report"))
    scores = [
        ReportFile(path, ColumnOptions(encoding=encodings[path]), also_known="system")
        for path in options.study_scores
    ]
    inputs = zip(names, _one_each(options.inputs, len(names), "--inputs"), strict=True)
    return Request(
        named_labeler(options.labeler, options.configfile),
        meteor=not options.no_meteor,
        pretokenized=options.pretokenized,
        protocol=options.protocol,
        draws=options.draws,
        baseline=options.baseline,
        metrics=options.metrics,
        scorers=configured_scorers(options.configfile),
        train_reports=train_reports,
        study_scores=read_study_scores(scores, names, pairs.ids, computed_metrics(options.metrics)),
        smaller_is_better=options.smaller_is_better,
        inputs={name: (had or "").lower().replace(",", " ").split() for name, had in inputs},
    )


def _read_pairs(systems: list[Path], options: Namespace, encodings: Encodings) -> "Pairs":
    from tadect.datasets.manifest import study_column
    from tadect.files.pairs import pair_files
    from tadect.files.report_files import ColumnOptions, ReportFile

    paths = [*systems, *filter(None, [options.references])]
    ids = _one_each(options.id_column, len(paths), "--id-column")
    outputs = [*_one_each(options.generated_column, len(systems), "--generated-column"), None]
    truth = len(systems) if options.references else 0
    files = []
    for index, path in enumerate(paths):
        reference = options.reference_column if index == truth else None
        columns = ColumnOptions(
            ids[index], outputs[index], reference, header=options.header, encoding=encodings[path]
        )
        files.append(ReportFile(path, columns, pretokenized=options.pretokenized))
    if files[0].id_column and not files[truth].id_column:
        files[truth].id_column = study_column(files[truth].table)
    return pair_files(files[: len(systems)], files[-1] if options.references else None)


def _one_each(names: list[str], count: int, flag: str) -> list[str | None]:
    if len(names) not in (0, 1, count):
        raise InputError(f"{flag} is given {len(names)} times, for {count} files. Give it once.")
    return [*names] if len(names) == count else [next(iter(names), None)] * count
