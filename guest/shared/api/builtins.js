// The built-ins that the API client uses, captured before any cell can declare a global of the same name.

const builtins = {
  Array,
  ArrayBuffer,
  BigInt,
  Date,
  Error,
  JSON,
  Map,
  Number,
  Object,
  Promise,
  Proxy,
  RangeError,
  String,
  Symbol,
  TypeError,
  Uint8Array,
  encodeURIComponent,
};

module.exports = builtins;
