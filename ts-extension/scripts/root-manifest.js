// Prints the package.json of the repository's root, which is the only place where npm looks in a git URL.

import { manifest } from "./checkout.js";

/** Moves a path of the package under ts-extension/. @param {string} _key @param {unknown} value */
const moved = (_key, value) => (typeof value === "string" ? value.replace(/^\.\//, "./ts-extension/") : value);

// A "type" here would apply to all the repository's JavaScript. The nested package.json gives it to dist/ alone.
const { type: _type, ...shared } = manifest;

const root = {
  "//": "Generated from ts-extension/package.json by `make generate`, so that npm can install a git URL.",
  ...shared,
  private: true,
  files: [...manifest.files, "package.json"].map((path) => `ts-extension/${path}`),
  exports: JSON.parse(JSON.stringify(manifest.exports), moved),
  // The optional peers are absent here, so the types cannot be checked.
  scripts: { prepare: "tsc -p ts-extension/tsconfig.build.json --noCheck" },
  devDependencies: {
    "@types/node": manifest.devDependencies["@types/node"],
    typescript: manifest.devDependencies.typescript,
  },
};

console.log(JSON.stringify(root, null, 2));
