// better-auth ships no pages, so these are the ready-made ones of better-auth-ui.
// @ts-nocheck: `scripts/real-apps` installs its packages outside this repository.

import { AuthUIProvider, OrganizationMembersCard, OrganizationInvitationsCard, OrganizationsCard } from "@daveyplate/better-auth-ui";
import { organizationClient } from "better-auth/client/plugins";
import { createAuthClient } from "better-auth/react";
import { createElement } from "react";
import { createRoot } from "react-dom/client";

const authClient = createAuthClient({ plugins: [organizationClient()] });
const cards = location.pathname === "/members" ? [OrganizationMembersCard, OrganizationInvitationsCard] : [OrganizationsCard];
const app = createElement(AuthUIProvider, { authClient, organization: true }, ...cards.map((card) => createElement(card)));
createRoot(document.querySelector("main")).render(app);
