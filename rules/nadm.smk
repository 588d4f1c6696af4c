# NADM's tables and figures, and `text_scores`. They differ only in what they show.
for shown in TEXT_TARGETS:

    rule:
        name:
            shown
        input:
            lambda w, shown=shown: layout.inputs(shown, layout.text_files(shown)),
        output:
            layout.text_outputs(shown),
        params:
            results=layout.scoring(shown) | {"scorers": layout.text_scorers(shown)},
            arguments=layout.text_arguments(shown),
        log:
            f"{LOGS}/{shown}.log",
        threads: LIGHT.threads
        resources:
            **LIGHT.resources,
        conda:
            "../envs/tadect.yaml"
        script:
            "../workflow/scripts/paper.py"
