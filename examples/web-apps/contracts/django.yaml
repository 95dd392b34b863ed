name: django
headers: { Accept-Encoding: gzip }
steps:
  - name: a visitor is sent to the login form
    path: /admin/
    followRedirects: true
    expectHeaders: { Content-Encoding: gzip }
    extract: { csrf: "css:input[name=csrfmiddlewaretoken]@value", action: "css:#login-form@action" }
  - name: a login without the form's token is refused
    method: POST
    path: "{{action}}"
    form: { username: ada, password: "{{env.ADA_PASSWORD}}" }
    expect: 403
  - name: log in
    method: POST
    path: "{{action}}"
    form: { csrfmiddlewaretoken: "{{csrf}}", username: ada, password: "{{env.ADA_PASSWORD}}" }
    followRedirects: true
    expectHtml:
      css:#user-tools strong: ada
    extract: { csrf: "cookie:csrftoken" }
  - name: upload a picture, with the token in a header
    method: POST
    path: /admin/gallery/picture/add/
    headers: { X-CSRFToken: "{{csrf}}" }
    multipart: { title: Café, file: { file: dot.png } }
    followRedirects: true
    expectHtml:
      css:.messagelist .success: { contains: Café }
  - name: upload another, with the token in the form
    method: POST
    path: /admin/gallery/picture/add/
    multipart: { csrfmiddlewaretoken: "{{csrf}}", title: 007, file: { text: Not a picture, filename: note.txt } }
    expect: 302
  - name: the first page has the picture, byte for byte
    path: /pictures
    expectJson:
      $[*].title: [Café]
      $[0].sha256: 4371149be76808ede2e39736bd07c9a9209f1d6207cfb3a530c7a2e84ab1a5a2
    extract: { next: "link:next" }
  - name: the second page is the last
    path: "{{next}}"
    expectJson:
      $[*].title: ["007"]
    expectHeaders: { Link: { exists: false } }
