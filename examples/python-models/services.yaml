services:
  - { start: [python3, executor.py], startTimeoutMs: 1800000 } # The first start downloads the models.
