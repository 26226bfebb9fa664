import js from "@eslint/js";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "max-lines": ["error", 400],
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Use h()." }))],
      // tsc knows the browser's globals.
      "no-undef": "off",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
