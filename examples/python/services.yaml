services:
  - start: [python3, executor.py]
