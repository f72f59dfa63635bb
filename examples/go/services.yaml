services:
  - start: [go, run, .]
