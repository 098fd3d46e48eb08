"""Testing a model's settings with one small call, before or after they are saved."""

from pydantic import BaseModel, Field

from judging.connections import ModelSettings, connection_to, resolve
from judging.engine.ask import TEST_SCHEME, call_once, small_prompt
from judging.engine.budget import cap_reached, price_problem, remaining
from judging.engine.calls import Caller
from judging.engine.prices import Price
from judging.engine.stake import OutOfAllowance, Stake
from judging.models import Abstention
from judging.providers.base import CallFailed
from judging.replies import read_reply
from judging.settings import JudgeSettings
from tenancy.access import Access
from tenancy.sections import ConfigChange
from ui.formats import duration

# Someone is waiting for the page.
LONGEST_WAIT_SECONDS = 45


class ConnectionTest(BaseModel):
    ok: bool
    message: str
    rejected_parameters: list[str] = Field([], description="Those that the model does not take.")


def try_model(access: Access, settings: ModelSettings) -> ConnectionTest:
    from tenancy.outbound import allow_address

    project, change = access.project, ConfigChange(access.project, access.member)
    model = resolve(settings, change)
    price = Price.of(model, JudgeSettings.of(project).ai_budget.prices)
    if problem := " ".join(change.warnings) or price_problem(project, price):
        return ConnectionTest(ok=False, message=problem)
    if access.member.is_operator:
        allow_address(project.organisation, model.url)
    connection = connection_to(project, model)
    connection.api_key, connection.rejected = model.api_key or connection.api_key, []
    connection.timeout = min(model.timeout, LONGEST_WAIT_SECONDS)
    caller = Caller(model, connection, price, Stake(remaining(project)))
    try:
        answer = call_once(project, caller, small_prompt())
    except OutOfAllowance:
        return ConnectionTest(ok=False, message=cap_reached(project))
    except CallFailed as error:
        return ConnectionTest(ok=False, message=str(error))

    rejected = sorted(caller.proven_rejected)
    abstention = read_reply(answer.completion, TEST_SCHEME).abstention
    remarks = [
        f"{model.model} answered in {duration(answer.seconds)}.",
        Abstention(abstention).label if abstention else "",
        f"It does not take {' or '.join(rejected)}, so calls go without." if rejected else "",
    ]
    return ConnectionTest(
        ok=not abstention, message=" ".join(filter(None, remarks)), rejected_parameters=rejected
    )
