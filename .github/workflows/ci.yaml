name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: ["20", "lts/*"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test builds an earlier release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - name: Cache the control plane's programs
        uses: actions/cache@v4
        with:
          path: ~/.cache/fleetsync/tools
          key: tools-${{ runner.os }}-${{ hashFiles('src/sandbox/tools.ts', 'src/sandbox/releases.ts') }}
      - run: .ci/run
      # Apart from .ci/run, since its two installs take minutes.
      - run: npm run test:package
