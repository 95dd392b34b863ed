variables:
  password: { strategy: literal, value: only-for-the-sample-shop }
recipes:
  - name: shop
    description: A shop with its owner and a clerk
    login: owner
    create:
      Shop: [{ _alias: shop, name: "{{fake.company.name}}" }]
      User:
        - _alias: owner
          name: "{{fake.person.fullName}}"
          email: "{{fake.internet.email}}"
          password: "{{password}}"
          role: owner
          shopId: { _ref: shop }
        - _alias: clerk
          name: "{{fake.person.fullName}}"
          email: "{{fake.internet.email}}"
          password: "{{password}}"
          role: clerk
          shopId: { _ref: shop }

  - name: overdue
    description: The same shop, with two unpaid orders
    extends: shop
    variables:
      cents: { strategy: literal, value: 2400 }
    create:
      Order:
        - { _alias: orders, _count: 2, item: Teapot, cents: "{{cents}}", paid: false, shopId: { _ref: shop } }
