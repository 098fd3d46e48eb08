"""Single calls with a prompt of the caller's own, under the same budget as any other."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from annotation.schemes import Radio
from jobs.models import Job
from jobs.runner import Outcome, pause
from judging.connections import NoModel, connection_to
from judging.engine import permits, setbacks
from judging.engine.budget import Usage, price_problem, record
from judging.engine.calls import Answer, Caller
from judging.engine.prices import Price
from judging.engine.progress import Progress, Tally
from judging.engine.stake import OutOfAllowance, Stake
from judging.models import Abstention, PromptVersion
from judging.prompts import Prompter
from judging.providers.base import CallFailed, Filtered, Prompt, TooLong
from judging.replies import content_of
from judging.settings import JudgeSettings
from tenancy.errors import Refused
from tenancy.models import Project

TEST_SCHEME = Radio.model_validate(
    {"name": "sum", "description": "Is the sum right?", "labels": ["yes", "no"]}
)


def small_prompt() -> Prompt:
    """For finding out cheaply whether a model answers."""
    return Prompter(PromptVersion(), TEST_SCHEME)("2 + 2 = 4")


def call_once(project: Project, caller: Caller, prompt: Prompt, job: Job | None = None) -> Answer:
    """Make the call and record what it cost. Raises OutOfAllowance or CallFailed."""
    from tenancy.outbound import Client, allowed_addresses

    allowed, usage = allowed_addresses(project.organisation), Usage()

    async def send() -> Answer:
        async with Client(allowed) as client:
            return await caller.call(client, prompt)

    with ThreadPoolExecutor(1) as thread, caller.stake:
        call = thread.submit(asyncio.run, send())
        while not caller.stake.attend(call, permits.LIFETIME.seconds / 4):
            caller.stake.recorded(usage)  # Renews the permit.
    try:
        answer = call.result()
        answer.add_to(usage)
    except CallFailed as error:
        usage.add_failure(error)
        raise
    finally:
        record(project.pk, caller.model.model, usage)
        caller.stake.recorded(usage, last=True)
    if job:
        tally = Tally.of(job)
        tally.add_usage(usage)
        tally.store(job)
    return answer


def ask(
    job: Job, prompt: str, json_schema: dict[str, Any], *, max_tokens: int = 4000
) -> dict[str, Any] | Outcome:
    """The JSON object that the project's model answers, or the Outcome for the job's step to return."""
    project, settings = job.project, JudgeSettings.of(job.project)
    if settings.model is None:
        raise NoModel(project)
    if context := settings.model.context:  # Servers count the room for the reply against it.
        max_tokens = min(max_tokens, context // 2)
    model = settings.model.model_copy(update={"max_tokens": max(max_tokens, settings.model.max_tokens)})
    connection, price = connection_to(project, model), Price.of(model, settings.ai_budget.prices)
    if problem := price_problem(project, price):
        return pause(problem)
    progress = Progress.of(job)
    progress.store(job)
    grant = permits.take(job, connection, needs=progress.needs)
    if not grant.slots:
        return setbacks.without_slots(grant)
    try:
        caller = Caller(model, connection, price, Stake(grant.allowance, job))
        completion = call_once(project, caller, Prompt(prompt, json_schema), job).completion
    except OutOfAllowance as short:
        return setbacks.without_money(job, progress, short.cost_usd)
    except (TooLong, Filtered) as refusal:
        raise Refused(f"The model did not take the prompt. {refusal}") from None
    except CallFailed as error:
        progress.barren += 1
        return setbacks.after_failures(job, progress, connection, connection.concurrency, [error])
    finally:
        permits.release(job)
    del job.state[Progress.key]
    if completion.refused or completion.cut_off:
        raise Refused(str((Abstention.REFUSED if completion.refused else Abstention.CUT_OFF).label))
    if not isinstance(content := content_of(completion.text), dict):
        raise Refused(
            "The model's reply is not the JSON that was asked for. Try again, or use a stronger model."
        )
    return content
