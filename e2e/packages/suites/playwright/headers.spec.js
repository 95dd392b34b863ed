import { createRequire } from "node:module";
import { expect, test } from "setpiece/playwright";

test.use({ scenario: "shop" });
test.setTimeout(90_000);

const OTHER = process.env.OTHER_URL;
const via = (url, status = 302) => `/go?status=${status}&to=${encodeURIComponent(url)}`;
const cases = (user) => [
  ["/", `${user} GET`],
  [via(via("/end")), `${user} GET`],
  [OTHER, "nobody GET"],
  [via(OTHER), "nobody GET"],
  [via(via(OTHER)), "nobody GET"],
];

async function checkRequests(request, user) {
  for (const [url, answer] of cases(user)) expect(await (await request.get(url)).text(), url).toBe(answer);
  const post = async (url) => (await request.post(url, { data: "hello" })).text();
  expect(await post(via("/end", 307))).toBe(`${user} POST hello`);
  expect(await post(via("/end", 303))).toBe(`${user} GET`);
  expect(await post(via(OTHER, 307))).toBe("nobody POST hello");
  expect((await request.get(via("/end"), { maxRedirects: 0 })).status()).toBe(302);
  expect(await (await request.get("/", { headers: { "x-api-key": "mine" } })).text()).toBe("mine GET");
}

/** The page is at the app, before and afterwards. */
async function checkPage(page, user) {
  for (const [url, answer] of cases(user)) expect(await page.evaluate(async (url) => (await fetch(url)).text(), url), url).toBe(answer);
  for (const [url, answer] of cases(user).reverse()) expect(await (await page.goto(url)).text(), url).toBe(answer);
}

test("request", ({ request }) => checkRequests(request, "owner"));

test("page, page.request and pageAs", async ({ page, pageAs, browser }) => {
  const clerk = await pageAs("clerk");
  for (const [each, user] of [[page, "owner"], [clerk, "clerk"]]) {
    await each.goto("/");
    await checkPage(each, user);
    await checkRequests(each.request, user);
    await each.setContent(`<iframe src="${via("/end")}"></iframe>`);
    await expect(each.frameLocator("iframe").locator("body")).toHaveText(`${user} GET`);
    const [popup] = await Promise.all([each.waitForEvent("popup"), each.evaluate((url) => void open(url), via("/end"))]);
    await expect(popup.locator("body")).toHaveText(`${user} GET`);
    expect(new URL(popup.url()).pathname).toBe("/end");
  }
  await page.route("**/*", (route) => route.continue());
  await checkPage(page, "owner");
  const stranger = await browser.newPage();
  expect(await (await stranger.goto("/")).text()).toBe("nobody GET");
});

test.describe(() => {
  test.use({ storageState: { cookies: [], origins: [] } });

  test("the way for other browsers, tried in Chromium", async ({ page, context, data }) => {
    expect(await (await page.goto("/")).text()).toBe("nobody GET");
    const inPackage = createRequire(createRequire(import.meta.url).resolve("setpiece"));
    await inPackage("./browser-headers.js").addByFetching(context, { extraHeaders: (await data.login()).headers, origin: data.baseURL });
    await checkPage(page, "owner");
  });
});
