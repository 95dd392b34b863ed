test:
  image: node:24-bookworm
  variables:
    SETPIECE_URL: SERVER_ADDRESS
    SCENARIO: SCENARIO_NAME
  script:
    - |
      tools=$(mktemp -d) && export PATH="$tools:$PATH"
      curl -fsSL "${SETPIECE_ARCHIVE:?}" | tar -xz -C "$tools" --strip-components=1
    - |
      RUN_COMMAND --subject "run:gitlab-$CI_JOB_ID" \
        -- printenv SETPIECE_INSTANCE_ID
