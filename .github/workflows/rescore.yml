# Scores everything again from nothing, with no cache, to find scores that drift and links that died or moved.
# It writes nothing: drift fails the run, and is listed in its summary.
name: Weekly re-score
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions: {}
concurrency:
  group: rescore

jobs:
  rescore:
    name: Look for drift
    runs-on: ubuntu-latest
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: pip install -r .github/requirements.txt
      - name: Install SevenNet in an environment of its own
        if: hashFiles('.github/requirements-sevennet.txt')
        run: python -m venv "$RUNNER_TEMP/sevennet" && "$RUNNER_TEMP/sevennet/bin/pip" install -r .github/requirements-sevennet.txt
      - run: matboard verify --drift --shard "$SHARD" >> "$GITHUB_STEP_SUMMARY"
        env:
          MATBOARD_SEVENNET_PYTHON: ${{ runner.temp }}/sevennet/bin/python
          MATBOARD_MINUTES: 200 # what takes longer is named in the log as not checked
          GITHUB_TOKEN: ${{ github.token }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
