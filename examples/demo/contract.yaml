# Is BM25 better than keyword search? The help centre and its questions are model-written and model-labelled.
schemaVersion: evalmesh.contract/v1
contractId: help-search
version: "1"
dataset:
  datasetId: help-questions
  version: "1"
  file: questions.jsonl
  columns: { cohorts: [topic] }
variants:
  - variantId: keyword
    executor: { registryId: "executor:help-search", version: "1", config: { ranking: keyword } }
  - variantId: bm25
    executor: { registryId: "executor:help-search", version: "1", config: { ranking: bm25 } }
evaluators:
  - evaluatorKind: custom
    evaluatorId: rank
    implementation: { registryId: "evaluator:rank", version: "1" }
  - evaluatorKind: rubric-judge
    evaluatorId: answer
    actualPointer: /answer
    expectedPointer: /answer
    rubrics:
      - metricId: answer-quality
        criterionId: complete
        prompt: Compare the answer with the reference.
        rubric: 5 says all that the reference says, and 1 none of it.
    judges:
      - { memberId: rules, model: word-overlap, judge: { registryId: "judge:rule-based", version: "1" } }
decision: { decisionKind: analysis, analysisId: "top-hit:bm25-vs-keyword" }
