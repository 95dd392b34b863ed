id: DRILL_AUTHORING
title: Turn an incident into a drill
keywords: [drill, incident, outage, repair, oncall, fault, postmortem, train]
parameters: { name: my-incident, pack: drills }
steps:
  - Pick one incident. Write down what users saw, what caused it, and which tempting fix would not have lasted.
  - Run `setpiece drill new <name> --pack <pack>`. What it writes already passes, so change it a piece at a time.
  - Put the healthy system in `files/`, and list its processes under `[[services]]` in `scenario.toml`. Each listens on its own `$PORT`.
  - Cause the incident in `break.sh`. For several causes of one symptom, list `faults` in `meta.json`.
  - In the preflight steps, prove the symptom as a user sees it. If work gets stuck, record its ids with `record_all_as`.
  - In the verify steps, replay those ids with `replay_http`, and then send new work. Give each step a `failure_category`.
  - Check the data itself in a `command` step, against random values that `setup` wrote to `$DRILL_VALUES`. List the app's code under `protected`.
  - Write the symptom alone in `page` and the goal in `instruction.md`. Put the words that name the cause in `forbidden_strings`.
  - Write the lasting repair in `oracle.sh`, and run `setpiece drill test <pack>/<name>`.
  - Write each tempting fix as a script, list it under `[[shortcuts]]`, and test again. If one passes, the verifier needs another step.
