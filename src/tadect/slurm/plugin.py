"""Fits a running workflow's SLURM executor to the site. Only this module touches the plugin.

Neither it nor Snakemake has an option for any of this, so `pyproject.toml` bounds their versions.
"""

import shlex
import time
from logging import Logger
from threading import Thread
from typing import Any

import snakemake_executor_plugin_slurm as plugin

from tadect.config.cluster import ClusterSettings
from tadect.planning.requests import TRAININGS
from tadect.slurm.commands import QueuedJob, queued_jobs
from tadect.slurm.limits import slots, submit_limit
from tadect.slurm.states import settled
from tadect.slurm.submission import Submitter


def fit_to_site(workflow: Any, cluster: ClusterSettings, logger: Logger) -> None:
    """Call this from `onstart`, when the executor exists and has submitted nothing."""
    # Snakemake has no public way to reach its executor.
    executor = workflow.scheduler._executor
    if not isinstance(executor, plugin.Executor):
        return
    queue, limit = queued_jobs(), submit_limit(cluster)
    room = slots(workflow.nodes, limit, sum(job.is_controller for job in queue))
    trainings = min(room.trainings, workflow.scheduler.resources[TRAININGS])
    workflow.register_resource("_nodes", room.jobs)
    workflow.register_resource(TRAININGS, trainings)
    logger.warning(f"At most {room.jobs} jobs are queued at once, and {trainings} of them train.")
    if earlier := [job for job in queue if job.is_rule]:
        logger.warning(
            f"An earlier Snakemake's jobs are still queued: {', '.join(j.id for j in earlier)}. "
            "The work of each waits until it has ended."
        )
    if cluster.gpu_type:
        plugin.set_gres_string = gpu_option
    _settle_states()
    _guard_submissions(executor, earlier, logger)


def gpu_option(job: Any) -> str:
    """Return sbatch's request for a job's GPUs. The plugin's own refuses the type `a100-80gb`."""
    if gres := job.resources.get("gres"):
        return f" --gres={shlex.quote(gres)}"
    if count := job.resources.get("gpu"):
        return f" --gpus={shlex.quote(job.resources.get('gpu_model'))}:{count}"
    return ""


def _settle_states() -> None:
    query = plugin.query_job_status

    async def query_job_status(*arguments: Any) -> tuple[Any, Any]:
        states, seconds = await query(*arguments)
        return states and settled(states), seconds

    plugin.query_job_status = query_job_status


def _guard_submissions(executor: Any, earlier: list[QueuedJob], logger: Logger) -> None:
    report_job_error = executor.report_job_error

    def report_unless_refused(info: Any, msg: str | None = None, **options: Any) -> None:
        if submitter.hold_if_refused(info.job, msg):
            logger.info(f"The queue is full, so job {info.job.jobid} waits for room.")
        else:
            report_job_error(info, msg, **options)

    def keep_trying() -> None:
        while True:
            time.sleep(executor.workflow.executor_settings.init_seconds_before_status_checks)
            submitter.try_again()

    submitter = Submitter(executor.run_job, _is_copy, earlier)
    executor.run_job, executor.report_job_error = submitter, report_unless_refused
    Thread(target=keep_trying, daemon=True).start()


def _is_copy(queued: QueuedJob, job: Any) -> bool:
    """Compare by the plugin's comment. A group's members can change, so its name has to do."""
    rule, _, wildcards = queued.comment.removeprefix("rule_").partition("_wildcards_")
    return rule == job.name and (job.is_group() or wildcards == plugin.get_job_wildcards(job))
