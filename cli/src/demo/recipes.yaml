recipes:
  - name: standard
    description: A shop owner with two unpaid orders
    create:
      shops: [{ _alias: shop, name: "{{fake.company.name}}" }]
      users: [{ _alias: owner, email: "{{fake.internet.email}}", shop_id: { _ref: shop } }]
      orders: [{ _alias: orders, _count: 2, due: "{{today+3d}}", shop_id: { _ref: shop } }]
