name: Dependencies

on:
  push:
    branches: [main]
  pull_request:
  # An advisory can appear while nothing here changes.
  schedule:
    - cron: "17 5 * * *"
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-22.04
    env:
      ADVISORY_DB: https://github.com/rustsec/advisory-db
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.94 --profile minimal
          rustup default 1.94
          scripts/check-dependencies
