import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "dist/", ".venv/"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  // Playwright reads a fixture's dependencies from this pattern, even if there are none.
  { rules: { "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }] } },
];
