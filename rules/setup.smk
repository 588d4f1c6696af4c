import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import RerunTrigger

from tadect.config.files import check_config_file, results_name
from tadect.datasets.cache.naming import LATERAL
from tadect.datasets.catalog import DATASETS, describe
from tadect.labelers.decisions import READER
from tadect.metrics.text.pairwise import PAIRWISE_METRICS
from tadect.models.gpus import local_gpus
from tadect.workflow import inputs
from tadect.workflow.inputs import concept_set, labeler_params, originals, require_originals
from tadect.workflow.plan import Plan
from tadect.workflow.requests import TRAININGS, priority, request, training_request
from tadect.workflow.slurm.site import check_partitions
from tadect.schema import model_outputs
from tadect.schema.errors import InputError
from tadect.schema.model_names import repository_of
from tadect.schema.paths import GAMED_REPORTS, LABELLED_REPORTS, TRAIN_LOG, RunName, on
from tadect.workflow.slurm.controller import release_dead_lock, sign_lock

OVERLAYS, OVERRIDES = workflow.config_settings.configfiles, workflow.config_settings.overwrite_config
try:
    for path in (Path(workflow.basedir, "config", "config.yaml"), *OVERLAYS):
        check_config_file(Path(path))
    config["name"] = results_name(OVERLAYS, OVERRIDES, config["name"])
    plan = Plan(config)
except InputError as error:
    raise WorkflowError(str(error)) from None

if workflow.is_main_process and (unknown_owner := release_dead_lock()):
    logger.warning(unknown_owner)

# A script only calls the package, so a newer one, as after an upgrade, is no reason to predict
# again. A profile could say this, but `tadect init --update` keeps the user's profile.
type(workflow).rerun_triggers = property(
    lambda self: set(self.dag_settings.rerun_triggers) - {RerunTrigger.CODE}
)

SETTINGS, PATHS = plan.settings, plan.paths
LIGHT = request(SETTINGS.resources.light, SETTINGS.cluster)
PRETRAIN = request(SETTINGS.resources.train, SETTINGS.cluster)
TRAIN = training_request(
    SETTINGS.resources.train, SETTINGS.cluster, lambda w: method_of(w).cluster(SETTINGS.cluster)
)
PREDICT = request(SETTINGS.resources.predict, SETTINGS.cluster, gpus=1)
SCORE = request(SETTINGS.resources.predict, SETTINGS.cluster)
# On SLURM, `onstart` lowers this. Snakemake counts only the resources that it knows of by then.
if TRAININGS not in workflow.global_resources:
    workflow.register_resource(TRAININGS, sys.maxsize)
# Without SLURM, `onstart` lowers this to the machine's GPUs, unless `--resources` gives a number.
LOCAL_GPUS = [] if "gpu" in workflow.global_resources else local_gpus()
if LOCAL_GPUS:
    workflow.register_resource("gpu", sys.maxsize)
LABELER_PARAMS = labeler_params(SETTINGS, SETTINGS.scoring.labelers)
LABELER_PARAMS["labelers"] = list(SETTINGS.scoring.labelers)
LABELER_PARAMS["concepts"] = lambda w: concept_set(
    SETTINGS, plan.datasets.modality(w.get("target") or w.dataset)
)
# A config that uses no other protocol has no such param, so its earlier scores stay up to date.
PROTOCOL_PARAMS = {}
if any(plan.datasets.protocol(name) != "whole" for name in plan.datasets.converted):
    PROTOCOL_PARAMS["protocol"] = lambda w: plan.datasets.protocol(w.dataset)

DATA, TARGET_DATA = PATHS.data("{dataset}"), PATHS.data("{target}")
RUN = PATHS.run("{dataset}", "{method}", "{seed}")
ON_TARGET = str(Path(RUN, on("{target}")))
REFERENCES = PATHS.references("{dataset}")
REFERENCE_SECTION = PATHS.reference_section("{dataset}", "{section}")
RETRIEVED = PATHS.retrieval("{dataset}", "{seed}")
# A run is also tested on other datasets: on their boxes, as a shift, or both.
BOXED = "|".join(name for name, dataset in DATASETS.items() if dataset.has_boxes)
SHIFTED = "|".join(
    f"{RunName.pattern(source, method)}/{on(target)}"
    for source, method, target in plan.analyses.shift_tests()
)


def method_of(wildcards):
    return plan.methods.get(wildcards.dataset, wildcards.method)


def scorer_settings(wildcards):
    return {wildcards.scorer: SETTINGS.scorers.record().get(wildcards.scorer)}


wildcard_constraints:
    dataset=r"[a-z][a-z0-9_]*",
    target=r"[a-z][a-z0-9_]*",
    cache=r"\d+px[^/]*",
    shard=r"\d{3}-of-\d{3}",
    method=r"[\w.-]+",
    seed=r"\d+",
    section="findings|impression",


# A dry run skips this, and so needs no data. Neither do tables from stored predictions.
onstart:
    sign_lock()
    # Not at the top, since it loads pandas, which a dry run can do without.
    from tadect.workflow.jobs import check_parent
    from tadect.workflow.migrations import protect_runs
    from tadect.workflow.checks.selection import check_before_jobs

    # Snakemake's rate limiter wakes its scheduler once a second for every job that has ever ended,
    # to stat the inputs of all that wait. Its default, 100 jobs a second, is not worth that.
    limiter = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
    for omission in plan.datasets.omissions():
        logger.warning(omission)
    try:
        jobs = list(workflow.dag.needrun_jobs())
        plan.datasets.require(job.wildcards.dataset for job in jobs if "root" in job.params.keys())
        trainings = (job.wildcards for job in jobs if job.name == "train")
        for dataset, method in {(w.dataset, w.method) for w in trainings}:
            check_parent(plan, dataset, method)
        check_before_jobs(plan, ((job.name, dict(job.wildcards.items())) for job in jobs))
        if any(job.params.get("originals") for job in jobs):
            require_originals(SETTINGS)
        if workflow.non_local_exec:
            from tadect.workflow.slurm.plugin import fit_to_site

            check_partitions(SETTINGS)
            fit_to_site(workflow, SETTINGS.cluster, logger)
        elif LOCAL_GPUS:
            workflow.register_resource("gpu", max(len(LOCAL_GPUS), SETTINGS.cluster.gpus))
        # Here, because Snakemake deletes a job's outputs before the job starts.
        protect_runs(PATHS)
    except InputError as error:
        raise WorkflowError(str(error)) from None
