# yaml-language-server: $schema=../../checks/contract.schema.json
name: order-lifecycle
description: An order can be placed, paid and removed, on the sample shop in ../python.
steps:
  - name: place an order
    method: POST
    path: /orders
    body: { item: "Cups for {{refs.User.0.name}}", cents: 1200 }
    expect: 201
    extract:
      orderId: $.id
  - name: read it
    path: /orders/{{orderId}}
    expectHeaders:
      content-type: { contains: json }
    expectJson:
      $.shopId: "{{refs.Shop.0.id}}"
      $.paid: false
  - name: pay it
    method: PUT
    path: /orders/{{orderId}}
    body: { item: Cups, cents: 1200, paid: true }
    expectJson:
      $.paid: true
  - name: remove it
    method: DELETE
    path: /orders/{{orderId}}
    expect: 204
  - name: it is gone
    path: /orders/{{orderId}}
    expect: 404
finally:
  - name: remove it if a step failed
    method: DELETE
    path: /orders/{{orderId}}
    expect: [204, 404]
