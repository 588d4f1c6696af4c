"""Every text and clinical metric of one or two systems, as plain data and as a printed table."""

from collections.abc import Mapping
from math import isnan
from typing import Any

from tabulate import tabulate

from tadect.files.pairs import Pairs
from tadect.labelers.interface import Labeler
from tadect.metrics.bootstrap import Estimate
from tadect.metrics.text.clinical import CLINICAL_METRICS, POLICIES, RATES, states_of
from tadect.metrics.text.scores import TEXT_METRICS, study_statistics, text_scores
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.errors import InputError
from tadect.schema.tuples import State

METRICS = (*TEXT_METRICS, *CLINICAL_METRICS)
SEED = 0


def scored(
    pairs: Pairs, labeler: Labeler, meteor: bool, pretokenized: bool, draws: int
) -> dict[str, Any]:
    if draws < 1:
        raise InputError(f"The bootstrap is given {draws} draws. Give it 1 or more.")
    found = [
        study_statistics(own, pairs.references, labeler, meteor, pretokenized)
        for own in pairs.systems
    ]
    first, *others = (text_scores([rows], pairs.patients, draws, SEED) for rows, _ in found)
    rows, rules = found[0]
    result = _plain(first)
    positives = (states_of(rows, "reference") == State.POSITIVE).sum(axis=0).tolist()
    for finding, count in zip(result["findings"].values(), positives, strict=True):
        finding["references"] = count
    for second in others:
        result |= {
            "second": _plain(second),
            "difference": _plain({n: first[n] - second[n] for n in first}),
        }
    counts = {"studies": len(pairs.ids), "patients": len(set(pairs.patients)), "draws": draws}
    return result | {"rules": rules | counts}


def printed(result: Mapping[str, Any]) -> str:
    rules, two = result["rules"], "second" in result
    systems = (
        {"first": result, "second": result["second"], "first less second": result["difference"]}
        if two
        else {"score": result}
    )

    def cell(found: Mapping[str, Any]) -> str:
        if found["value"] is None:
            return ""
        bounds = "" if found["low"] is None else f" [{found['low']:z.3f}, {found['high']:z.3f}]"
        return f"{found['value']:z.3f}{bounds}"

    overall = [
        [
            name,
            *(
                cell(own[name]) or (name == "meteor" and rules["no_meteor"]) or ""
                for own in systems.values()
            ),
        ]
        for name in METRICS
    ]
    shown = [(own, "f1") for own in systems.values()] if two else [(result, rate) for rate in RATES]
    by_finding = [
        [name, found["references"], *(cell(own["findings"][name][rate]) for own, rate in shown)]
        for name, found in result["findings"].items()
    ]
    headers = [f"F1, {name}" for name in systems] if two else RATES
    notes = (
        f"{rules['studies']} studies; {rules['empty_reports']} of the {'first ' * two}system's "
        f"reports are empty, and {rules['distinct_share']:.1%} distinct. 95% intervals, from "
        f"{rules['draws']} draws of {rules['patients']} patients.\n"
        f"Tokenisation: {rules['tokenisation']}. Labeler: {rules['labeler']}. "
        f"Labels: {rules['label_policy']}."
    )
    tables = (overall, ["metric", *systems]), (by_finding, ["finding", "references", *headers])
    return "\n\n".join([*(tabulate(*table, disable_numparse=True) for table in tables), notes])


def _plain(scores: Mapping[str, Estimate]) -> dict[str, Any]:
    def numbers(name: str) -> dict[str, float | None]:
        values = (
            (scores[name].point, *scores[name].interval) if name in scores else [float("nan")] * 3
        )
        return {
            key: None if isnan(v) else v
            for key, v in zip(("value", "low", "high"), values, strict=True)
        }

    rates = [f"{rate}{end}" for end in POLICIES for rate in RATES]
    findings = {c: {rate: numbers(f"{c}_{rate}") for rate in rates} for c in CHEXPERT_CONCEPTS}
    return {name: numbers(name) for name in METRICS} | {"findings": findings}
