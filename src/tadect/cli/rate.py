"""Write a page on which radiologists rate systems' reports blind, and its key."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from tadect.cli.score import declare_inputs, find_inputs, read_inputs
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.evaluation.reader_study.images import Study
    from tadect.evaluation.reader_study.key import Key
    from tadect.files.pairs import Pairs
    from tadect.paper.rating import Case

log = logging.getLogger(__name__)

KEY_FILE, READERS_FOLDER = "key.json", "for_readers"


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        required=True,
        help=f"for {READERS_FOLDER}/, which you hand out, and {KEY_FILE}, which you keep",
    )
    parser.add_argument(
        "--manifest",
        type=Path,
        metavar="FILE",
        help="each image's path and study_id; default: the references, if they are a manifest",
    )
    parser.add_argument(
        "--image-root", type=Path, metavar="DIR", help="of its paths; default: its own folder"
    )
    parser.add_argument("--cases", type=int, default=50, help="studies to draw; default: 50")
    parser.add_argument("--seed", type=int, default=0, help="of the sample; default: 0")
    parser.add_argument(
        "--verbatim", action="store_true", help="keep each system's casing, spacing and headings"
    )
    declare_inputs(parser)
    # The key needs only each study's scores, and no interval.
    parser.set_defaults(baseline=None, draws=1)


def run(options: Namespace) -> None:
    from tadect.evaluation.comparison.systems import compare
    from tadect.evaluation.reader_study.key import draw_key
    from tadect.paper.rating import LETTERS, PAGE, write_page

    if options.cases < 1:
        raise InputError(f"--cases is {options.cases}. Give 1 or more.")
    if len(options.others) >= len(LETTERS):
        raise InputError(f"A page holds at most {len(LETTERS)} systems. Give fewer.")
    # References that are a manifest name the images too. Those found for a run lack its laterals.
    manifest = options.manifest or options.references or options.first
    find_inputs(options)
    pairs, names, request = read_inputs(options)
    studies = _sample(options, manifest, pairs)
    cases = _cases(pairs, names, studies, options.verbatim)
    shown = [(case.reference, case.reports, case.study.identity()) for case in cases]
    rows = list(studies)
    key = draw_key(pairs, names, rows, options.seed, shown)

    key_path, folder = options.out / KEY_FILE, options.out / READERS_FOLDER
    _check_out(key, key_path, folder)
    if has_key := key_path.exists():
        log.info("%s is this study's key already, and is left as it is.", key_path)
    if not folder.exists():
        options.out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=options.out, prefix=".") as scratch:
            write_page(key, cases, draft := Path(scratch, READERS_FOLDER))
            if not has_key:
                own = {name: scores[:, rows] for name, scores in request.study_scores.items()}
                key.add_scores(
                    compare(pairs.subset(rows), names, replace(request, study_scores=own))
                )
            # This fails if another command has written here meanwhile, whose key then stays.
            draft.rename(folder)
        if not has_key:
            key.write(key_path)
    print(
        f"Drew {len(cases)} of {len(pairs.ids)} studies. Give each reader the whole folder "
        f"{folder}, in which they open {PAGE}.\nKeep {key_path} from them. With the files that "
        f"they save, run: tadect ratings FILE... --key {key_path}"
    )


def _sample(options: Namespace, path: Path, pairs: "Pairs") -> dict[int, "Study"]:
    """Return the drawn studies by their places in `pairs`, with their images if there are any."""
    from tadect.evaluation.reader_study.images import Manifest, Study
    from tadect.evaluation.reader_study.key import sample_rows

    encoding = options.encoding[0] if len(options.encoding) == 1 else None
    manifest = None
    try:
        manifest = Manifest(path, options.image_root, encoding, pairs)
        rows = sample_rows(pairs, manifest.studies, options.cases, options.seed)
        return {row: manifest.study(pairs.ids[row]) for row in rows}
    except InputError as error:
        if options.manifest:
            raise
        # References may list images that this machine lacks, and are still good references.
        if manifest:
            log.warning("Warning: %s", error)
    log.warning("Warning: the page has no images. To show them, add --manifest FILE.")
    return dict.fromkeys(sample_rows(pairs, pairs.ids, options.cases, options.seed), Study())


def _cases(
    pairs: "Pairs", names: list[str], studies: dict[int, "Study"], verbatim: bool
) -> list["Case"]:
    from tadect.evaluation.reader_study import blinding
    from tadect.paper.rating import Case
    from tadect.schema.report_text import clean_report

    spellings, cases = blinding.usual_spellings(pairs.references), []
    for row, study in studies.items():
        reports = [own[row] for own in pairs.systems]
        if not verbatim:
            reports = [blinding.in_plain_style(report, spellings) for report in reports]
        reference = clean_report(pairs.references[row]).strip()
        cases.append(Case(study, reference, dict(zip(names, reports, strict=True))))
    for name in names:
        blinding.warn_if_named(name, [case.reports[name] for case in cases], pairs.references)
    return cases


def _check_out(key: "Key", key_path: Path, folder: Path) -> None:
    """Refuse to replace any part of another study, since readers may be at work on it."""
    from tadect.evaluation.reader_study.key import Key

    if key_path.exists() and Key.read(key_path).study != key.study:
        raise InputError(
            f"{key_path} is the key of a study with other inputs or options, and its ratings can't "
            "be read without it. Nothing was written. Give another --out."
        )
    if folder.exists() and not key_path.exists():
        raise InputError(f"{folder} exists, without its key. Give another --out.")
