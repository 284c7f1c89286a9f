"""Decides what becomes of each call that the model makes."""

from collections.abc import Callable, Sequence
from copy import deepcopy

from .._errors import RequestError
from .._records.request import Request
from .._records.tools import Function
from .options import Approver
from .state import CallRecord, Verdict

_DECLINED = "The user declined this call."
_COPIED = "This call belongs to the conversation from which this one was copied, so it was not run."


def judge(
    calls: Sequence[CallRecord], request: Request, approve: Approver | None, *, are_new: bool
) -> tuple[dict[str, Verdict], dict[str, Callable[[], object]]]:
    """Return each call's verdict, and the function to invoke for each one that may run."""
    functions = {tool.name: tool for tool in request.tools if isinstance(tool, Function)}
    verdicts: dict[str, Verdict] = {}
    invocations = {}
    for call in calls:
        function = functions.get(call.name)
        if call.decision is False:
            verdicts[call.id] = call.error(_DECLINED)
        elif function is None:
            # A call that awaits approval stays held, even if this request lacks its tool.
            unknown = f"Unknown function. The functions are: {', '.join(functions) or 'none'}"
            verdicts[call.id] = "hold" if call.held and not are_new else call.error(unknown)
        elif function.handler is None:
            verdicts[call.id] = "leave"
        elif call.copied:
            verdicts[call.id] = call.error(_COPIED)
        else:
            try:
                invocations[call.id] = function.bind(call.arguments)
            except ValueError as error:
                verdicts[call.id] = call.error(f"Invalid arguments: {error}")
            else:
                verdict = _ask(call, function, approve)
                # A person's approval ends a pause. It does not overrule a refusal by `approve`.
                verdicts[call.id] = "run" if call.decision and verdict == "hold" else verdict
    return verdicts, invocations


def _ask(call: CallRecord, function: Function, approve: Approver | None) -> Verdict:
    if approve is None:
        return "hold" if call.held or function.needs_approval else "run"
    answer: object = approve(deepcopy(call.call))
    if answer is True:
        return "run"
    if answer == "pause":
        return "hold"
    if answer:  # Any other truthy answer, such as "no", must not count as approval.
        raise RequestError(f"approve must return True, False or 'pause', not {answer!r}")
    return call.error(_DECLINED)
