id: see-what-is-owed
domain: orders
version: 1

persona:
  role: shop owner
  expertise: non-technical

context:
  state: Logged in as {{refs.User.0.name}}, on a poor connection

intent: See which of my orders are unpaid

satisfaction_criteria:
  - The user is shown the Teapot and the Kettle as unpaid

anti_patterns:
  - The user is shown a password

chaos:
  - { type: error, target: app, code: 503, probability: 0.3 }
  - { type: latency, target: GET /orders, delay_ms: 200, probability: 0.5 }
