import { expect, test } from "@playwright/test";

test("an editor publishes a page, and then changes it", async ({ page }) => {
  await page.goto("/admin/pages/");
  await page.getByRole("link", { name: "Section", exact: true }).click();
  await expect(page).toHaveTitle(/Section/);
  const [section] = page.url().match(/\d+(?=\/(edit\/)?$)/);

  await page.goto(`/admin/pages/add/home/homepage/${section}/`);
  await page.locator("#id_title").fill("Spring news");
  await page.getByRole("button", { name: "More actions" }).click();
  await page.getByRole("button", { name: "Publish" }).click();
  await expect(page.getByText("'Spring news' created and published").first()).toBeVisible();

  await page.getByRole("link", { name: "Spring news", exact: true }).click();
  await page.locator("#id_title").fill("Summer news");
  await page.getByRole("button", { name: "More actions" }).click();
  await page.getByRole("button", { name: "Publish" }).click();
  await expect(page.getByText("'Summer news' has been published").first()).toBeVisible();
});
