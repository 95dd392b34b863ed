# Browser tests against each pull request's preview. Copy to .github/workflows/, and replace OWNER and the URLs.
name: Browser tests

on: pull_request

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      SHOP_URL: https://shop-pr-${{ github.event.number }}.example.com
    steps:
      - uses: actions/checkout@v7
      - run: npm ci && npx playwright install --with-deps chromium

      - name: Install Setpiece
        working-directory: ${{ runner.temp }}
        env:
          RELEASE: https://github.com/OWNER/setpiece/releases/download/v0.1.0
          NAME: setpiece-0.1.0-x86_64-unknown-linux-gnu
        run: |
          curl --fail --silent --show-error --location --remote-name-all "$RELEASE/$NAME.tar.gz" "$RELEASE/$NAME.tar.gz.sha256"
          sha256sum --check "$NAME.tar.gz.sha256"
          tar -xzf "$NAME.tar.gz"
          echo "$PWD/$NAME" >>"$GITHUB_PATH"

      - uses: OWNER/setpiece/action@v0.1.0
        with:
          scenario: standard
          server: https://setpiece.example.com
          token: ${{ secrets.SETPIECE_TOKEN }}
          url: ${{ env.SHOP_URL }}/api/autonoma
          ttl: 1h

      - run: npx playwright test
