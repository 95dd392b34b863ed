import setpiece = require("setpiece");

export async function typed(): Promise<string> {
  await using data = await setpiece.up("shop", { variables: { cents: 0 } });
  // @ts-expect-error A scenario has a name.
  await setpiece.up(7);
  return data.records.owner.email;
}
