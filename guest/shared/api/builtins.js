// The built-ins that the client uses, as they were before any cell declared a name of theirs.

const builtins = {
  Array,
  ArrayBuffer,
  Date,
  Error,
  JSON,
  Map,
  Object,
  Promise,
  RangeError,
  String,
  Symbol,
  TypeError,
  Uint8Array,
  encodeURIComponent,
};

module.exports = builtins;
