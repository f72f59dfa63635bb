"""This stands in for a model, so that the example runs offline. It writes no code.

For each trial it draws one of the prepared programs in drafts.json: the right one with the chance that
the variant's config gives, and otherwise one that is wrong, raises, exits or never ends. So the scores
say nothing about any model. To measure one, send it `call.input` here, and return its reply.
"""

import json
import random
from pathlib import Path

from evalmesh import ExecuteCall, executor, serve

DRAFTS = json.loads(Path(__file__).with_name("drafts.json").read_text())


@executor("executor:stand-in-coder", version="1", max_in_flight=8)
def write_code(call: ExecuteCall) -> str:
    drafts = DRAFTS[call.sample_id]
    draw = random.Random(f"{call.sample_id}/{call.trial_index}")
    code = drafts["right"] if draw.random() < call.config["chance"] else draw.choice(drafts["wrong"])
    return f"Here is the function:\n\n```python\n{code}\n```"


serve(write_code)
