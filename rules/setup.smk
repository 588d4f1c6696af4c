import re

from snakemake.exceptions import WorkflowError

from tadect.planning.migration import protect_runs
from tadect.planning.paper_layout import COMPARED, EVERY_RUN, GAMED, NADM_CLAIMS, REPORTS, PaperLayout
from tadect.planning.requests import priority, request, training_request
from tadect.planning.text_layout import TEXT_TARGETS
from tadect.config.files import results_name
from tadect.datasets.cache.naming import LATERAL
from tadect.datasets.catalog import DATASETS
from tadect.preflight.partitions import check_partitions
from tadect.schema.errors import InputError

config["name"] = results_name(
    workflow.config_settings.configfiles, workflow.config_settings.overwrite_config, config["name"]
)
try:
    layout = PaperLayout(config)
except InputError as error:
    raise WorkflowError(str(error)) from None

SETTINGS = layout.settings
LIGHT = request(SETTINGS.resources.light, SETTINGS.cluster)
PRETRAIN = request(SETTINGS.resources.train, SETTINGS.cluster)
TRAIN = training_request(SETTINGS.resources.train, SETTINGS.cluster)
TRAIN_ALONE = training_request(SETTINGS.resources.train, SETTINGS.cluster.alone)
PREDICT = request(SETTINGS.resources.predict, SETTINGS.cluster, gpus=1)
SCORE = request(SETTINGS.resources.predict, SETTINGS.cluster)
METHODS = layout.method_patterns()
RESULTS = layout.results
DATA = f"{RESULTS}/data/{{dataset}}"
RUN = f"{RESULTS}/runs/{{dataset}}/{{method}}/seed{{seed}}"
LOGS = f"{RESULTS}/logs"
# A run is also tested on other datasets: on their boxes, as a shift, or both.
BOXED = "|".join(name for name, dataset in DATASETS.items() if dataset.has_boxes)
SHIFTED = "|".join(
    rf"{source}/{re.escape(method)}/seed\d+/on/{target}"
    for source, method, target in layout.shift_tests()
)
TARGET = f"{RESULTS}/data/{{target}}"
AWAY = f"{RUN}/on/{{target}}"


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
    # Snakemake's rate limiter wakes its scheduler once a second for every job that has ever ended,
    # to stat the inputs of all that wait. Its default, 100 jobs a second, is not worth that.
    limiter = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
    for omission in layout.omissions():
        logger.warning(omission)
    try:
        jobs = list(workflow.dag.needrun_jobs())
        layout.require(job.wildcards.dataset for job in jobs if "root" in job.params.keys())
        if any(job.params.get("originals") for job in jobs):
            layout.require_originals()
        if workflow.non_local_exec:
            check_partitions(SETTINGS)
        # Here, because Snakemake deletes a job's outputs before the job starts.
        protect_runs(Path(RESULTS))
    except InputError as error:
        raise WorkflowError(str(error)) from None
