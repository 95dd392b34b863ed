# yaml-language-server: $schema=../../checks/contract.schema.json
name: access
credentialTag: standard
steps:
  - name: the owner sees two unpaid orders
    path: /orders
    expectJson:
      $[?@.paid == false]: { length: 2 }
    extract:
      orderId: $[0].id
  - name: a viewer may not order
    method: POST
    path: /orders
    body: { item: Cups, cents: 1200 }
    credentialTag: viewer
    expect: 403
  - name: nor see another shop's order
    path: /orders/{{orderId}}
    credentialTag: viewer
    expect: 404
  - name: a stranger has to log in
    path: /orders
    credentialTag: none
    expect: 401
