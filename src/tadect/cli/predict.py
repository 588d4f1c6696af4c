"""Give a trained run's findings, report and overlay for an image. For research only."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from tadect.schema.errors import InputError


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


def run(options: Namespace) -> None:
    from tadect.files.study_finder import OVERLAY_SUFFIX, find_studies

    studies = find_studies(options.image)
    if not studies.originals:
        raise InputError("\n".join(studies.errors))

    from tadect.inference.overlay import save_overlay
    from tadect.methods.predictor import Predictor
    from tadect.schema.storage import stamp

    predictor, records, errors = Predictor(options.run), [], [*studies.errors]
    names: Counter[str] = Counter()
    for original in studies.originals:
        try:
            (prediction,) = predictor.predictions([original])
        except InputError as error:
            errors.append(str(error))
            continue
        names[name := original.path.resolve().name] += 1
        stem = f"{name}.{names[name]}" if names[name] > 1 else name
        overlay = options.out / f"{stem}{OVERLAY_SUFFIX}"
        save_overlay(prediction, overlay)
        records.append(prediction.record() | {"overlay": str(overlay)})
        if not options.json:
            print(_format_record(records[-1]), flush=True)
    if options.json:
        print(json.dumps(stamp("predictions") | {"predictions": records}, indent=2))
    if errors:
        passed_over = sum(map(len, studies.passed_over.values()))
        counts = f"Predicted: {len(records)}. Unusable: {len(errors)}. Passed over: {passed_over}."
        is_one_study = len(errors) == 1 and not records
        raise InputError("\n".join(errors if is_one_study else [*errors, counts]))


def _format_record(record: dict[str, Any]) -> str:
    lines = [record["image"]]
    for finding in record["findings"]:
        probability = "" if finding["probability"] is None else f"{finding['probability']:.2f}"
        verdict = " ".join(
            filter(None, ["present" if finding["present"] else "", finding["region"]])
        )
        lines.append(f"  {finding['concept']:<36}{probability:<6}{verdict}".rstrip())
    lines += [
        f"Report: {record['report']}",
        f"Overlay: {record['overlay']}",
        *record["notices"],
        "",
    ]
    return "\n".join(lines)
