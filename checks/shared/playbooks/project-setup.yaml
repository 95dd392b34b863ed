id: PROJECT_SETUP
title: Set up an app, its deployment and its credentials
keywords: [set, project, start, onboard, configur, install, deployment, credential, secret, login, first]
parameters: { app: shop, url: "http://localhost:3000/api/autonoma", scenario: standard }
steps:
  - Put the endpoint's shared secret in the environment variable SETPIECE_SDK_SECRET.
  - Run `setpiece app add <app> --url <url>`. That also makes the deployment `default`.
  - Add other deployments, such as staging, with `setpiece deployment add NAME --url URL`.
  - Upload the recipes with `setpiece recipes push autonoma/scenario-recipes.json`, and try them with `setpiece dry-run`.
  - "In a contract, write `appTag: <app>` and `credentialTag: <scenario>`. Each run then logs in on data of its own."
  - For a fixed login instead, set SETPIECE_CREDENTIAL_ and the tag in capitals to the value of its Authorization header.
