# Copy to .github/workflows/. Each push and pull request then runs the tests and the self-test on macOS and Linux.
name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq tmux
      - if: runner.os == 'macOS'
        run: brew install tmux
      - run: rustup update stable && rustup default stable
      - name: Install
        id: install
        run: cargo install --locked --path .
      - name: Self-test
        run: panekeep doctor --self-test
      - name: Tests
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: cargo test --locked --no-fail-fast
        env:
          RUST_TEST_THREADS: 3
