name: log in to the admin site
steps:
  - path: /admin/login/
    extract: { csrf: "cookie:csrftoken" }
  - path: /admin/login/
    method: POST
    form: { username: "{{user.username}}", password: "{{password}}", csrfmiddlewaretoken: "{{csrf}}" }
    expect: 302
