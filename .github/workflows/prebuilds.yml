# Builds and tests the addon on each platform, then packs them all into one tarball with the wasm modules.
name: prebuilds

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  desktop:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2022, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - run: rustup update --no-self-update stable
      - run: npm run build -- --ship
      - run: npm run test:js
      - uses: actions/upload-artifact@v4
        with:
          name: addon-${{ matrix.runner }}
          path: prebuilds

  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        libc: [glibc, musl]
        include:
          # An addon needs a glibc as new as the one it was built on; Debian 12 has 2.36.
          - libc: glibc
            image: node:26-bookworm
            tools: 'true'
          - libc: musl
            image: node:26-alpine
            tools: apk add --no-cache build-base curl
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      # JavaScript actions do not run in Alpine containers on ARM, so only this step is in the container.
      - name: Build and test
        env:
          IMAGE: ${{ matrix.image }}
          TOOLS: ${{ matrix.tools }}
        run: |
          docker run --rm -v "$PWD:/src" -w /src "$IMAGE" sh -ec "
            $TOOLS
            curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
            . /root/.cargo/env
            npm run build -- --ship
            npm run test:js"
      - uses: actions/upload-artifact@v4
        with:
          name: addon-${{ matrix.runner }}-${{ matrix.libc }}
          path: prebuilds

  pack:
    needs: [desktop, linux]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - uses: actions/download-artifact@v5
        with:
          pattern: addon-*
          path: prebuilds
          merge-multiple: true
      - run: rustup update --no-self-update stable && rustup component add rust-src
      # Without --ignore-scripts, packing would rebuild this runner's addon against its newer glibc.
      - run: npm run build:wasm && npm pack --ignore-scripts . ./packages/onnxruntime
      - uses: actions/upload-artifact@v4
        with:
          name: tarball
          path: tenrec-*.tgz
