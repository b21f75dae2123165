name: CI

on:
  push:
    # Branches only: for a release's tag, the release workflow calls this one.
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      # Side by side, so that the optimised build does not make the wait longer.
      matrix:
        include:
          - { name: Default stages, stages: "" }
          - { name: Optimised binary, stages: setup release }
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-go@v6
        if: matrix.stages == ''
        with:
          go-version-file: benches/compare/go.mod
          cache-dependency-path: benches/compare/go.sum
      # .ci/run installs cargo-deny, actionlint and docker-compose with it.
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.stages == ''
        with:
          init-shell: none
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      # scripts/check-static enters its chroot through a user namespace, which Ubuntu restricts by default.
      - name: Allow user namespaces
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.stages }}
