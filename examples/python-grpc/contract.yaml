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
  - evaluatorKind: custom
    evaluatorId: similarity
    implementation: { registryId: "evaluator:similarity", version: "1" }
decision: { decisionKind: analysis, analysisId: "similarity:new-vs-old" }
