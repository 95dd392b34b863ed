id: CONTRACT_ANCHOR
title: Test an API's contract for one resource, from create to gone
keywords: [contract, api, test, crud, create, lifecycle, openapi, swagger, endpoint, resource, regression]
parameters: { resource: note, collection: /notes, field: title, baseUrl: "http://localhost:3000" }
steps:
  - Read the API with `setpiece contract digest SPEC` (parse_swagger), and pick one resource.
  - Find the call that makes it, and where its answer has the id that the other calls need.
  - Fill in the template. Take the bodies from the examples and constraints that `digest --search WORDS --details` gives.
  - Assert on values and not only on statuses. After a change, read the resource again.
  - Check it with `setpiece contract check FILE` (validate_scenario_yaml).
  - Store it with `setpiece contract save FILE` (create_scenario_from_yaml).
  - Run it with `setpiece contract run FILE --scenario NAME` (execute_scenario), on fresh data and logged in.
artifactTemplate: |
  name: "<resource>-lifecycle"
  baseUrl: "<baseUrl>"
  steps:
    - name: create
      method: POST
      path: "<collection>"
      body: { "<field>": "first {{runId}}" }
      expect: [200, 201]
      extract: { id: $.id }
    - name: read
      path: "<collection>/{{id}}"
      expect: 200
      expectJson:
        $['<field>']: "first {{runId}}"
    - name: update
      method: PUT
      path: "<collection>/{{id}}"
      body: { "<field>": "second {{runId}}" }
      expect: [200, 204]
    - name: delete
      method: DELETE
      path: "<collection>/{{id}}"
      expect: [200, 204]
    - name: read gives 404
      path: "<collection>/{{id}}"
      expect: 404
  finally:
    - name: remove it if a step failed
      method: DELETE
      path: "<collection>/{{id}}"
      expect: [2xx, 404]
