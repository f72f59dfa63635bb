"""Answers with a Hugging Face model on the CPU. The first start downloads 1.3 GB of models."""

from evalmesh import ExecuteCall, Failure, Reply, Usage, executor, serve
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

NAMES = ["google/flan-t5-small", "google/flan-t5-base"]
MAX_NEW_TOKENS = 32

# Loaded before the first call, so that loading is no part of any latency.
TOKENIZERS = {name: AutoTokenizer.from_pretrained(name) for name in NAMES}
MODELS = {name: AutoModelForSeq2SeqLM.from_pretrained(name) for name in NAMES}


@executor(
    "executor:transformers",
    version="1",
    determinism="deterministic",
    usage="required",
    input_kinds=["text"],
    # A contract that names another model is refused before any call.
    schemas={"config": {"type": "object", "properties": {"model": {"enum": NAMES}}, "required": ["model"]}},
    # New weights under the same name make it another service.
    fingerprint_facets={name: model.config._commit_hash for name, model in MODELS.items()},
)
def answer(call: ExecuteCall) -> Reply:
    tokenizer, model = TOKENIZERS[call.config["model"]], MODELS[call.config["model"]]
    prompt = tokenizer(call.input, return_tensors="pt")
    generated = model.generate(**prompt, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)
    tokens = generated[0, 1:]  # The first only starts the decoder.
    usage = Usage(input_tokens=prompt.input_ids.shape[1], output_tokens=len(tokens))
    if tokens[-1] != tokenizer.eos_token_id:
        raise Failure("output-truncated", f"the answer did not end in {MAX_NEW_TOKENS} tokens", usage=usage)
    return Reply(tokenizer.decode(tokens, skip_special_tokens=True), usage=usage)


serve(answer)
