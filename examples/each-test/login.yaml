# The cookie that the shop sets here is the login.
name: log in
steps:
  - method: POST
    path: /login
    body: { email: "{{user.email}}", password: "{{user.password}}" }
