name: Release

on:
  push:
    tags: ["v*"]
  # Builds and checks the binaries without publishing them.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: kreplay-${{ matrix.arch }}-linux
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - name: Build the static binary
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          binary=$(scripts/build-static)
          mkdir "$NAME"
          cp -r "$binary" README.md LICENSE-* docs "$NAME"
      - name: Replay from a chroot
        run: sudo env "PATH=$PATH" scripts/check-static "$NAME/kreplay"
      - name: Pack
        run: tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz

  publish:
    if: github.ref_type == 'tag'
    needs: [ci, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
