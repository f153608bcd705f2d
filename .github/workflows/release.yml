name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  dependencies:
    uses: ./.github/workflows/dependencies.yml

  agent:
    runs-on: ubuntu-22.04
    strategy:
      matrix:
        include:
          - { name: x86_64, target: x86_64-unknown-linux-gnu, tools: gcc }
          - { name: aarch64, target: aarch64-unknown-linux-gnu, tools: gcc-aarch64-linux-gnu libc6-dev-arm64-cross }
          - { name: armv7, target: armv7-unknown-linux-gnueabihf, tools: gcc-arm-linux-gnueabihf libc6-dev-armhf-cross }
          - { name: x86_64-musl, target: x86_64-unknown-linux-musl, tools: musl-tools }
    steps:
      - uses: actions/checkout@v4
      - run: |
          sudo apt-get update
          sudo apt-get install -y ${{ matrix.tools }}
          rustup toolchain install 1.94 --profile minimal --target ${{ matrix.target }}
          rustup default 1.94
          cp "$(scripts/agent ${{ matrix.target }})" sylvite-agent-${{ matrix.name }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: sylvite-agent-${{ matrix.name }}

  packages:
    needs: [agent, dependencies]
    # The packages need a C library at least as new as this system's.
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    env:
      CARGO_TARGET_DIR: ${{ github.workspace }}/target
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          path: target/agents
          merge-multiple: true
      - run: |
          sudo apt-get update
          sudo apt-get install -y rpm qemu-user
          rustup toolchain install 1.94 --profile minimal
          rustup default 1.94
          agents=target/agents/sylvite-agent
          scripts/package --agent "x86_64=$agents-x86_64" --agent "aarch64=$agents-aarch64" --agent "armv7=$agents-armv7"
          scripts/check-release "$agents"-*
          (cd target/agents && sha256sum -- *) >>target/packages/SHA256SUMS
      - if: startsWith(github.ref, 'refs/tags/')
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes target/packages/* target/agents/*
