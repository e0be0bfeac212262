# The same script as a local run, in a Debian 12 container. This workflow has not run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:12
    env:
      DISPATCHPLAN_TOOLS: /opt/dispatchplan
    steps:
      - name: Install what the checkout and micromamba need
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends bzip2 ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          generate-run-shell: false
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: bash .ci/run
