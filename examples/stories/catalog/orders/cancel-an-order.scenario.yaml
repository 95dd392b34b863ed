id: cancel-an-order
domain: orders
version: 1

persona:
  role: shop owner
  goals: Keep the list of orders true

context:
  state: Logged in, with two unpaid orders

intent: Cancel the order for the Teapot, and keep the one for the Kettle

steps:
  - user: Lists the orders
  - user: Deletes the Teapot's order
  - user: Lists the orders again

satisfaction_criteria:
  - The last list of orders has no Teapot
  - The last list of orders still has the Kettle

anti_patterns:
  - The user is shown a stack trace
