name: gitea
steps:
  - name: open the login form
    path: /user/login
    extract: { csrf: "css:input[name=_csrf]@value" }
  - name: log in
    method: POST
    path: /user/login
    form: { _csrf: "{{csrf}}", user_name: ada, password: "{{env.ADA_PASSWORD}}" }
    followRedirects: true
    expectHtml:
      css:title: { contains: Dashboard }
  - name: open the form for a new repository
    path: /repo/create
    extract: { csrf: "css:input[name=_csrf]@value", owner: "css:input[name=uid]@value" }
  - name: the form is refused without its token
    method: POST
    path: /repo/create
    form: { uid: "{{owner}}", repo_name: forged }
    expect: 400
  - name: make a repository
    method: POST
    path: /repo/create
    form: { _csrf: "{{csrf}}", uid: "{{owner}}", repo_name: first, object_format_name: sha1 }
    followRedirects: true
    expectHtml:
      css:title: { contains: ada/first }
  - name: upload an attachment
    method: POST
    path: /ada/first/issues/attachments
    headers: { X-Csrf-Token: "{{csrf}}" }
    multipart: { file: { file: dot.png } }
    extract: { attachment: $.uuid }
  - name: it comes back whole
    path: /attachments/{{attachment}}
    expectHeaders: { Content-Type: image/png, Content-Length: 69 }
  - name: make a second repository
    method: POST
    path: /repo/create
    form: { _csrf: "{{csrf}}", uid: "{{owner}}", repo_name: second, object_format_name: sha1 }
    expect: 303
  - name: the first page of the API's list
    path: /api/v1/repos/search
    query: { sort: alpha, limit: 1 }
    expectJson:
      $.data[*].name: [first]
    extract: { next: "link:next" }
  - name: the second page is the last
    path: "{{next}}"
    expectJson:
      $.data[*].name: [second]
    expectHeaders: { Link: { not: { contains: next } } }
  - name: a repository is as Gitea's own document describes it
    path: /api/v1/repos/ada/first
