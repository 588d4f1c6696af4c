"""Formats a phantom's report as a MIMIC-CXR file, sometimes with that release's irregularities."""

import textwrap

from tadect.datasets.phantoms.reporting import Report

BANNER = f"{'FINAL REPORT':>44}"
REFERRAL = "INDICATION:  ___ year old with cough, evaluate for pneumonia"
USUAL_BODY = ("FINDINGS:  {findings}", "IMPRESSION:  {impression}")
# The keys are study numbers modulo 100. Only a referral or an addendum names pneumonia.
IRREGULAR_BODIES = {
    1: ("FINDNINGS:  {findings}", "IMPRESSON:  {impression}"),
    6: ("FINDINGS AND IMPRESSION:  {impression}",),
    7: ("PA AND LATERAL VIEWS OF THE CHEST:  {findings}", "CONCLUSION:  {impression}"),
    8: ("FINDINGS:", "COMPARISON:  ___.", *USUAL_BODY, "NOTIFICATION:  Dr. ___ was told at ___."),
    9: ("COMPARISON:  ___.", "{impression}"),
    10: ("COMPARISON:  ___.", "FINDINGS:  ___"),
}
WITH_ADDENDUM = 11


def report_file(report: Report, number: int) -> str:
    body = IRREGULAR_BODIES.get(number % 100, USUAL_BODY)
    filled = (part.format(findings=report.findings, impression=report.impression) for part in body)
    parts = ("EXAMINATION:  CHEST (PA AND LAT)", REFERRAL, *filled)
    text = BANNER + "\n" + "\n\n".join(textwrap.fill(part, 78) for part in parts) + "\n"
    if number % 100 == WITH_ADDENDUM:
        addendum = "IMPRESSION:  Dr. ___ asked about pneumonia at ___."
        text = f"{'FINAL ADDENDUM':>45}\n{addendum}\n{'_' * 78}\n{text}"
    return textwrap.indent(text, " ", lambda line: True)
