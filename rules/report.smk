SHOWN = ["table1", "table2", "table5", "figure1", *layout.targets()]
SHOWN += ["labeler_agreement" for name in layout.converted if name == "mimic"]
PAGES = [
    str(path)
    for name in sorted(SHOWN, key=lambda name: (name.rstrip("0123456789"), len(name), name))
    for path in getattr(rules, name).output
]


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
