# Records main, and holds each pull request against it. Copy this to .github/workflows.
name: evalmesh
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: npm ci
      - name: Record main
        run: npx evalmesh run contract.yaml --services services.yaml --no-baseline --run-id "main-$GITHUB_RUN_ID"
      # A few failed calls turn the job red, and still leave a baseline.
      - name: Export it
        if: ${{ !cancelled() }}
        run: npx evalmesh audit export "main-$GITHUB_RUN_ID" --portable --output main.evalmesh
      # The file holds outputs and expected answers, and every pull request can read the cache.
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: main.evalmesh
          key: evalmesh-${{ github.sha }}
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: npm ci
      - uses: actions/cache/restore@v4
        with:
          path: main.evalmesh
          key: evalmesh-${{ github.event.pull_request.base.sha }}
          restore-keys: evalmesh-
          fail-on-cache-miss: true
      - name: Compare with main
        run: npx evalmesh run contract.yaml --services services.yaml --baseline main.evalmesh --run-id pull-request
      - name: Write the comment
        if: ${{ !cancelled() }}
        run: |
          npx evalmesh export pull-request --format markdown --output comment.md
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
      # A fork's token cannot comment, so there the summary has to do.
      - name: Post it
        if: ${{ !cancelled() && !github.event.pull_request.head.repo.fork }}
        run: gh pr comment "$NUMBER" --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
