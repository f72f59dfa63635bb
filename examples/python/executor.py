import operator
import re

from evalmesh import ExecuteCall, executor, serve

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


# Declare only what is true of your system: `evalmesh check` tests each claim.
@executor("executor:python", version="1", max_in_flight=16, input_kinds=["text"])
def solve(call: ExecuteCall) -> str:
    """Call your own system here. `call.config` is the variant's, from the contract."""
    found = re.search(r"(\d{1,100}) *([-+*]) *(\d{1,100})", call.input)
    if not found or found[2] not in call.config.get("operators", OPERATORS):
        return "I do not know."
    return str(OPERATORS[found[2]](int(found[1]), int(found[3])))


serve(solve)
