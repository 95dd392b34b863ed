name: log in with better-auth
steps:
  - path: /api/auth/sign-in/email
    method: POST
    body: { email: "{{user.email}}", password: "{{password}}" }
