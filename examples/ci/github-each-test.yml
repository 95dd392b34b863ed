# Browser tests that each get their own data, with `setpiece` among the project's npm packages.
# Copy to .github/workflows/. It needs no server, and setpiece.yaml says `url: ${SHOP_URL}/api/autonoma`.
name: Browser tests

on: pull_request

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
      - run: npm ci && npx playwright install --with-deps chromium
      - run: npx playwright test --shard=${{ matrix.shard }}/2
        env:
          SHOP_URL: https://shop-pr-${{ github.event.number }}.example.com
          SETPIECE_SDK_SECRET: ${{ secrets.SETPIECE_SDK_SECRET }}
