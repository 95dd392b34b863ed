id: add-a-picture
domain: gallery
version: 1
persona: { role: curator }
context: { state: "Logged in as {{refs.User.0.username}}" }
intent: Add the picture dot.png with the title Teapot, and look at the list of pictures
satisfaction_criteria:
  - The table on the last page has a row for the Teapot
