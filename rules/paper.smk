from tadect.paper.missing_results import missing_results_param
from tadect.paper.targets import TARGETS

for target in TARGETS.values():

    rule:
        name:
            target.name
        input:
            lambda w, target=target: target.input_files(plan),
        output:
            target.output_files(plan),
        params:
            **target.params(plan),
        log:
            PATHS.log(target.name),
        threads: LIGHT.threads
        resources:
            **LIGHT.resources,
        conda:
            "../envs/tadect.yaml"
        script:
            "../workflow/scripts/paper.py"

    added = workflow.get_rule(target.name)
    added.docstring = target.title
    added.set_params(missing=missing_results_param(PATHS, added))
