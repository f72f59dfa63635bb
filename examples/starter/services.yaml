# Started for each run, on the port in $PORT. For a service that is already running, write `- url: ...`.
services:
  - start: [node, executor.mjs]
