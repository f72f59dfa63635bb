services:
  - { start: [python3, executor.py], identityFiles: [drafts.json] }
  - { start: [python3, evaluator.py], identityFiles: [child.py] }
