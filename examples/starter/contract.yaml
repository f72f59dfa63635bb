# Does matching word stems send more tickets to the right team than matching whole words?
schemaVersion: evalmesh.contract/v1
contractId: ticket-routing
version: "1"
dataset:
  datasetId: tickets
  version: "1"
  file: samples.csv # Model-written examples. Replace them with your own.
variants: # The first is the control.
  - variantId: old
    executor: { registryId: "executor:router", version: "1", config: { matching: words } }
  - variantId: new
    executor: { registryId: "executor:router", version: "1", config: { matching: stems } }
evaluators:
  - { evaluatorKind: exact-match, metricId: correct }
decision: { decisionKind: analysis, analysisId: "correct:new-vs-old" }
