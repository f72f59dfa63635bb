# Started for each run, on the port in $PORT. Without an active virtual environment, name its .venv/bin/python here.
services:
  - start: [python3, executor.py]
