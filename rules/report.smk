from tadect.planning.missing_results import missing_results_param

SHOWN = ["table1", "table2", "table5", "figure1", *layout.targets()]
SHOWN += ["labeler_agreement" for name in layout.converted if name == "mimic"]
# Each paper's own, by number, and then what we add.
NUMBERED = [f"{paper}{kind}{n}" for paper in ("", "nadm_") for kind in ("table", "figure") for n in range(1, 11)]
ORDERED = [name for name in dict.fromkeys(NUMBERED + SHOWN) if name in SHOWN]
PAGES = [str(path) for name in ORDERED for path in getattr(rules, name).output]


use rule table3 as report with:
    input:
        PAGES,
        layout.browser_files(),
        layout.code("report"),
    output:
        f"{RESULTS}/report.html",
    params:
        results=layout.scoring(EVERY_RUN),
        arguments={"shown": PAGES, **layout.report_arguments()},
    log:
        f"{LOGS}/report.log",


for target in map(workflow.get_rule, (*ORDERED, "examples", "report")):
    target.set_params(missing=missing_results_param(RESULTS, target))
