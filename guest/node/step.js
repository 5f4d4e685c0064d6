// Preloaded into each Node process of a project that has grants.

require("./api.js").install();
