services:
  - start: [node, search.mjs]
  - start: [node, rank.mjs]
  - start: [node, judge.mjs]
