import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "smart"],
      "prefer-const": ["error", { destructuring: "all" }],
      "no-var": "error",
      // A missing import of one of these would silently find the window's own.
      "no-restricted-globals": ["error", "name", "status", "event", "close", "open", "stop", "top"],
    },
  },
];
