services:
  - start: [node, adder.mjs]
  - start: [node, judge.mjs]
