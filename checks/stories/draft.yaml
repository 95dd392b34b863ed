id: {{id}}
domain: {{domain}}
version: 1
status: draft # Then `review`, and `active` once `setpiece story run` should include it.

persona:
  role: customer
  expertise: non-technical

# What the user knows at the start. With --scenario, the instance's tokens work here and below.
context: {}

# What the user wants, in their own words.
intent: {{intent}}

# The actor never sees the rest. Write one thing that the user can observe on each line.
satisfaction_criteria:
  # - "The order is listed as paid"

# Any one of these makes a trajectory unsatisfactory.
anti_patterns:
  # - "The user is charged twice"
