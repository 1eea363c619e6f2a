name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    name: lint, wheel and tests, without zmx
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # a test runs an earlier release
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  matrix:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
        zmx: ["0.7.0", latest]
    runs-on: ${{ matrix.os }}
    env:
      ZMXSESSION_REQUIRE_ZMX: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install the programs that the tests drive
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y zsh
      - name: Download the released zmx
        env:
          VERSION: ${{ matrix.zmx }}
        run: |
          if [ "$VERSION" = latest ]; then
            VERSION=$(git ls-remote --tags --refs --sort=-v:refname https://github.com/neurosnap/zmx |
              sed -n 's|.*/v\([0-9.]*\)$|\1|p' | sed -n 1p)
          fi
          system=$(uname -s | sed 's/Darwin/macos/; s/Linux/linux/')
          machine=$(uname -m | sed 's/arm64/aarch64/')
          mkdir "$RUNNER_TEMP/zmx"
          curl -fsSL "https://zmx.sh/a/zmx-$VERSION-$system-$machine.tar.gz" | tar -xz -C "$RUNNER_TEMP/zmx"
          echo "$RUNNER_TEMP/zmx" >> "$GITHUB_PATH"
      - run: pip install tox
      - run: tox -e py,e2e
