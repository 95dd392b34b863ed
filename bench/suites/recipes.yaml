recipes:
  - name: user
    create:
      User: [{ _alias: user, email: "{{fake.internet.email}}" }]
