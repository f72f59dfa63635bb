# Run ./generate.sh first.
services:
  - start: [python3, ../python/executor.py]
  - start: [python3, evaluator.py]
