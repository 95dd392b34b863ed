name: Tests
on: [push]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: Install Setpiece
        env:
          SETPIECE_ARCHIVE: ${{ vars.SETPIECE_ARCHIVE }}
        run: |
          mkdir "$RUNNER_TEMP/setpiece"
          curl -fsSL "${SETPIECE_ARCHIVE:?}" | tar -xz -C "$RUNNER_TEMP/setpiece" --strip-components=1
          echo "$RUNNER_TEMP/setpiece" >>"$GITHUB_PATH"
      - name: Test with fresh data
        env:
          SETPIECE_URL: SERVER_ADDRESS
          SETPIECE_TOKEN: ${{ secrets.SETPIECE_TOKEN }}
          SCENARIO: SCENARIO_NAME
        run: |
          exec RUN_COMMAND --subject "run:github-$GITHUB_RUN_ID" \
            -- printenv SETPIECE_INSTANCE_ID
