"""Give a trained run's findings, report and overlay for an image. For research only."""

import json
from argparse import ArgumentParser, Namespace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tadect.cli.options import starting_up
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.files.studies import Original

NO_REPORT = "There is no report, since this model was exported without its decoder."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "image", metavar="IMAGE", type=Path, help="PNG, JPEG, DICOM, NIfTI, or a folder of them"
    )
    parser.add_argument(
        "--run", required=True, metavar="RUN", help="a run's folder, or its id on the hub"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("overlays"), metavar="DIR", help="default: overlays"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument(
        "--any-image",
        action="store_true",
        help="answer even for an image that the model was not trained for, such as a lateral",
    )
    study = parser.add_argument_group("the rest of one study, for a model that has `inputs`")
    study.add_argument("--lateral", type=Path, metavar="IMAGE", help="its lateral view")
    study.add_argument("--indication", metavar="TEXT", help="why it was requested")
    study.add_argument("--prior", type=Path, metavar="IMAGE", help="the previous study's frontal")
    study.add_argument("--prior-report", type=Path, metavar="FILE", help="that study's report")


def run(options: Namespace) -> None:
    with starting_up():
        from tadect.files.studies import Refusal, contexts_of, find_studies
        from tadect.files.tables.table import decode, read_bytes

    studies = find_studies(options.image)
    if not studies.originals:
        raise InputError("\n".join(studies.errors))
    path = options.prior_report
    contexts = contexts_of(
        len(studies.originals),
        lateral=options.lateral,
        indication=options.indication,
        prior=options.prior,
        prior_report=path and decode(path, read_bytes(path), None, ""),
    )

    with starting_up():
        from tadect.methods.overlay import save_overlay
        from tadect.methods.predictor import Predictor
        from tadect.schema.storage import stamp

        predictor = Predictor(options.run)

    records, refusals = [], [Refusal(str(options.image), error) for error in studies.errors]
    outcomes = predictor.outcomes(studies.originals, contexts, 1, options.any_image)
    for original, outcome in zip(studies.originals, outcomes, strict=True):
        if isinstance(outcome, Refusal):
            refusals.append(outcome)
            continue
        save_overlay(outcome, overlay := options.out / _overlay_name(original))
        records.append(outcome.record() | {"overlay": str(overlay)})
        if not options.json:
            print(_format_record(records[-1]), flush=True)
    if options.json:
        results = {"predictions": records, "refused": [one.record() for one in refusals]}
        print(json.dumps(stamp("predictions") | results, indent=2))
    if errors := [refusal.message for refusal in refusals]:
        passed_over = sum(map(len, studies.passed_over.values()))
        counts = f"Predicted: {len(records)}. Unusable: {len(errors)}. Passed over: {passed_over}."
        is_one_study = len(errors) == 1 and not records
        raise InputError("\n".join(errors if is_one_study else [*errors, counts]))


def _overlay_name(original: "Original") -> str:
    """Add a hash of the study's place, so that no namesake replaces it, even in a later call."""
    from tadect.files.studies import OVERLAY_SUFFIX

    path = original.path.resolve()
    place = repr([path, *((one.file.resolve(), one.frame) for one in original.series[:1])])
    return f"{path.name:.50}.{sha256(place.encode()).hexdigest()[:12]}{OVERLAY_SUFFIX}"


def _format_record(record: dict[str, Any]) -> str:
    lines = [record["image"]]
    for finding in record["findings"]:
        probability = "" if finding["probability"] is None else f"{finding['probability']:.2f}"
        verdict = " ".join(
            filter(None, ["present" if finding["present"] else "", finding["region"]])
        )
        lines.append(f"  {finding['concept']:<36}{probability:<6}{verdict}".rstrip())
    lines += [
        NO_REPORT if record["report"] is None else f"Report: {record['report']}",
        f"Overlay: {record['overlay']}",
        *record["notices"],
        "",
    ]
    return "\n".join(lines)
