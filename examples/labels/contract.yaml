# A judge that likes long answers prefers `wordy`, which is wrong more often. Labels overturn its verdict.
contractId: sums
dataset: sums.csv
variants:
  - { variantId: brief, executor: { registryId: "executor:adder", config: { style: brief } } }
  - { variantId: wordy, executor: { registryId: "executor:adder", config: { style: wordy } } }
evaluators:
  - evaluatorKind: rubric-judge
    expectedPointer: ""
    judges: [{ judge: likes-length, model: rule-based }]
    rubrics: [{ metricId: correct, scale: pass-fail, rubric: Is the sum right? }]
decision: { decisionKind: analysis, analysisId: "correct:wordy-vs-brief" }
