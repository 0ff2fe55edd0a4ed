import { createRequire } from "node:module";

// `.ci/run` installs the tools under `target`.
const require = createRequire(new URL("../target/js/", import.meta.url));

// tsc checks the names, and knows the browser's.
export default [require("@eslint/js").configs.recommended, { rules: { "no-undef": "off" } }];
