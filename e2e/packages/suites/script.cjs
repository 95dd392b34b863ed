const assert = require("node:assert/strict");
const { up } = require("setpiece");

async function main() {
  const [data, forgotten] = await Promise.all([up("overdue", { variables: { cents: 7 } }), up("shop")]);
  const rows = async () => (await fetch(`${data.baseURL}/rows`)).json();
  assert.equal(data.variables.cents, 7);
  assert.throws(() => data.records.orders, /`orders` is not certain: the recipe has 2 of `Order`, and the endpoint returned 0/);
  assert.throws(() => data.records.onwer, /no record `onwer`: the aliases of `overdue` are `shop`, `owner`, `clerk`, `orders`/);
  assert.equal(JSON.parse(JSON.stringify(forgotten)).records.clerk.role, "clerk");
  await assert.rejects(data.login("clrek"), /did you mean `clerk`/);
  assert.equal(await rows(), 8);
  await data.down();
  assert.equal(await rows(), 3);
  await assert.rejects(data.login(), /has been torn down/);
}

main();
