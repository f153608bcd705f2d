// NODE_PATH says where the linters are installed.
const { configs } = require("@eslint/js");

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc", "write"];

module.exports = [
  {
    files: ["web/**/*.js"],
    rules: {
      ...configs.recommended.rules,
      // The type checker knows the browser's names.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Use lib/dom.js." }))],
    },
  },
];
