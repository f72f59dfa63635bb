schemaVersion: evalmesh.contract/v1
contractId: till
version: "1"
dataset: { datasetId: baskets, version: "1", file: baskets.jsonl }
variants:
  - variantId: floats
    executor: { registryId: "executor:till", version: "1", config: { cents: false } }
  - variantId: cents
    executor: { registryId: "executor:till", version: "1", config: { cents: true } }
evaluators:
  - { evaluatorKind: exact-match, metricId: correct }
  - evaluatorKind: custom
    evaluatorId: printable
    implementation: { registryId: "evaluator:printable", version: "1" }
decision: { decisionKind: analysis, analysisId: "correct:cents-vs-floats" }
