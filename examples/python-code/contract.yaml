# How often does generated code pass its tests? No model is called: executor.py says what stands in for one.
schemaVersion: evalmesh.contract/v1
contractId: generated-code
version: "1"
dataset: { datasetId: small-functions, version: "1", file: problems.jsonl } # Model-written problems.
variants:
  - variantId: old
    executor: { registryId: "executor:stand-in-coder", version: "1", config: { chance: 0.3 } }
  - variantId: new
    executor: { registryId: "executor:stand-in-coder", version: "1", config: { chance: 0.8 } }
experiment: { trials: 5 }
evaluators:
  - evaluatorKind: custom
    evaluatorId: tests
    implementation: { registryId: "evaluator:run-code", version: "1" }
  - { evaluatorKind: pass-at-k, metricId: any-of-3, sourceMetricId: correct, k: 3 }
  - { evaluatorKind: pass-all-k, metricId: all-of-3, sourceMetricId: correct, k: 3 }
decision: { decisionKind: analysis, analysisId: "correct:new-vs-old" }
