"""Score generated reports against their references, with intervals."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tadect.schema.errors import InputError


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "reports",
        metavar="PAIRS",
        type=Path,
        help="CSV, JSON or JSONL with study_id, reference and generated; or a file of outputs",
    )
    parser.add_argument("second", nargs="?", type=Path, metavar="SECOND", help="another system's")
    parser.add_argument("--references", type=Path, metavar="FILE", help="where PAIRS has none")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the scores as JSON")
    parser.add_argument("--pretokenized", action="store_true", help="split on white space only")
    parser.add_argument("--no-meteor", action="store_true", help="it takes most of the time")
    parser.add_argument("--labeler", choices=("chexpert", "negbio"), default="chexpert")
    parser.add_argument("--draws", type=int, default=2000, help="of the bootstrap; default: 2000")
    parser.add_argument(
        "--export",
        type=Path,
        metavar="DIR",
        help="write the inputs of RadEval and CXR-Report-Metric",
    )


def run(options: Namespace) -> None:
    from tadect.files.pairs import EXPORTED, export, read_pairs
    from tadect.labelers import LABELERS
    from tadect.metrics.systems import format_scores, score_systems
    from tadect.schema.storage import write_json

    systems = [path for path in (options.reports, options.second) if path]
    inputs = {path.resolve() for path in (*systems, options.references) if path}
    outputs = [options.out, *(options.export / name for name in EXPORTED if options.export)]
    for path in outputs:
        if path and (path.is_dir() or path.resolve() in inputs):
            raise InputError(f"{path} is a folder, or one of the inputs. Write somewhere else.")
    pairs, labeler = read_pairs(systems, options.references), LABELERS[options.labeler]
    result = score_systems(
        pairs, labeler, not options.no_meteor, options.pretokenized, options.draws
    )
    if options.out:
        write_json(result, options.out, "scores")
    if options.export:
        export(pairs, options.export)
    print(format_scores(result))
