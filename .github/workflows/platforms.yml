# Runs the tests and the floor on the real machines for which .ci/run has only emulators and a cross-compiler.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux/arm64, runner: ubuntu-24.04-arm, path: neon }
          - { platform: darwin/arm64, runner: macos-15, path: neon }
          - { platform: darwin/amd64, runner: macos-15-intel, path: avx2 }
          - { platform: windows/amd64, runner: windows-2025, path: avx2 }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      - name: Tests
        run: go test -timeout 60m ./...
        env:
          SKIFF_BACKENDS: ${{ matrix.path }},portable # a path that is named must open

      # A shared machine's times are a report, and no verdict. The tests have compared the results of these jobs.
      - name: The floor, on the vector path
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: go run ./bench/floor
      - name: The floor, on the portable path
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: go run ./bench/floor
        env:
          SKIFF_CPU: portable
