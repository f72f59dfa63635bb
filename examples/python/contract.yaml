schemaVersion: evalmesh.contract/v1
contractId: arithmetic
version: "1"
dataset: { datasetId: arithmetic, version: "1", file: samples.jsonl }
variants:
  - variantId: old
    executor: { registryId: "executor:python", version: "1", config: { operators: "+" } }
  - variantId: new
    executor: { registryId: "executor:python", version: "1", config: { operators: "+-*" } }
evaluators:
  - { evaluatorKind: exact-match, metricId: correct }
decision: { decisionKind: analysis, analysisId: "correct:new-vs-old" }
