id: ACCESS_RULES
title: Check that the wrong people are turned away
keywords: [access, permission, forbid, role, authori, unauthori, anonymous, negative, viewer, "401", "403"]
parameters: { allowed: standard, refused: viewer, path: /admin, baseUrl: "http://localhost:3000" }
steps:
  - Have a scenario for each kind of user, here `<allowed>` and `<refused>`. `setpiece scenarios` lists them.
  - Make the call as someone who may, first. Otherwise a wrong path would pass as a refusal.
  - Make the same call with a `credentialTag` for each who may not.
artifactTemplate: |
  name: access-rules
  baseUrl: "<baseUrl>"
  credentialTag: "<allowed>"
  steps:
    - name: the right user gets in
      path: "<path>"
      expect: 200
    - name: another user is refused
      path: "<path>"
      credentialTag: "<refused>"
      expect: 403
    - name: a stranger is asked to log in
      path: "<path>"
      credentialTag: none
      expect: 401
