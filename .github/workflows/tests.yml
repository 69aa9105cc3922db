# The project's own tests and linters. A pull request that changes only records needs check.yml alone.
name: Tests
on:
  pull_request:
    paths-ignore: ["records/**"]
  push:
    branches: [main]
    paths-ignore: ["records/**"]
permissions: {}
concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: Tests and linters
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm # Ubuntu's own build of Quantum ESPRESSO aborts
      options: --privileged # for the namespaces of the agent's sandbox
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # a test builds the records of the released commit
          persist-credentials: false
      - run: git config --system --add safe.directory '*' # the checkout belongs to the runner's user
      - id: data
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ~/.cache/matboard/data
          key: tests-data-${{ hashFiles('protocols/**', 'records/*/*.json') }}
          restore-keys: tests-data-
      - run: bash .ci/run
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
          ACTIONLINT: "true" # the next job runs it, since the container has no way to install it
      - if: ${{ steps.data.outputs.cache-hit != 'true' }} # only after success, since a saved cache cannot be completed
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ~/.cache/matboard/data
          key: ${{ steps.data.outputs.cache-primary-key }}

  workflows:
    name: Lint the workflows
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
