# Does the larger model read a two-sentence story better than the smaller?
schemaVersion: evalmesh.contract/v1
contractId: flan-t5-sizes
version: "1"
dataset: { datasetId: short-stories, version: "1", file: samples.jsonl } # Model-written questions.
variants:
  - variantId: small
    executor: { registryId: "executor:transformers", version: "1", config: { model: google/flan-t5-small } }
  - variantId: base
    executor: { registryId: "executor:transformers", version: "1", config: { model: google/flan-t5-base } }
evaluators:
  - { evaluatorKind: text-match, metricId: correct }
