import { expect, test } from "@playwright/test";

test("a user founds an organization, and invites a colleague", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("button", { name: "Create Organization" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("Acme");
  await dialog.getByLabel("Slug").fill("acme");
  await dialog.getByRole("button", { name: "Create Organization" }).click();
  await expect(dialog).toBeHidden();
  await expect(page.getByText("Acme", { exact: true })).toBeVisible();

  await page.goto("/members");
  await page.getByRole("button", { name: "Invite Member" }).click();
  await dialog.getByLabel("Email").fill("colleague@example.com");
  await dialog.getByRole("button", { name: "Send Invitation" }).click();
  await expect(dialog).toBeHidden();
  await expect(page.getByText("colleague@example.com")).toBeVisible();
});
