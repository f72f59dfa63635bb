schemaVersion: evalmesh.contract/v1
contractId: arithmetic
version: "1"
dataset: { datasetId: arithmetic, version: "1", file: samples.jsonl }
variants:
  - variantId: old
    executor: { registryId: "executor:go", version: "1", config: { operators: "+" } }
  - variantId: new
    executor: { registryId: "executor:go", version: "1", config: { operators: "+-*" } }
evaluators:
  - { evaluatorKind: exact-match, metricId: correct }
  - evaluatorKind: rubric-judge
    evaluatorId: style
    rubrics: [{ metricId: brief, criterionId: brief, prompt: "Grade the answer.", rubric: "5 is one word." }]
    judges: [{ memberId: counter, model: none, judge: { registryId: "judge:brevity", version: "1" } }]
decision: { decisionKind: analysis, analysisId: "correct:new-vs-old" }
