id: open-an-issue
domain: tracker
version: 1
persona: { role: tester }
context: { state: Logged in as ada }
intent: Make sure that the repository ada/first has an issue with the title Printer jams, and look at the list of issues
satisfaction_criteria:
  - The last list of issues has Printer jams
