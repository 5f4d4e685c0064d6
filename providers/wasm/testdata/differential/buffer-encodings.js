const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const encodings = ["utf8", "UTF-8", "hex", "base64", "base64url", "latin1", "binary", "ascii", "utf16le", "ucs2"];
for (const text of ["", "hi", "héllo € 😀", "a\ud800b", "\0x", "aGk=", "aGk", "a G\nk=aGk=", "-_+/", "aGkxa", "0aFFz1", "abc"]) {
  for (const e of encodings) {
    if (/base64|hex/.test(e) && /[^\0-~]/.test(text)) continue;
    console.log(JSON.stringify(text), e, Buffer.from(text, e), JSON.stringify(Buffer.from(text).toString(e)));
  }
}
for (const hex of ["f09f98", "f09f41", "eda080", "c080", "e282e282ac", "efbbbf41", "f4908080", "80bf", "e080"]) {
  console.log(hex, escape(Buffer.from(hex, "hex").toString()));
}
for (const e of ["utf8", "latin1", "utf16le", "nope"]) console.log(Buffer.byteLength("é😀", e), Buffer.isEncoding(e));
console.log(Buffer.byteLength("aGk=", "base64"), Buffer.byteLength("abcd", "hex"), Buffer.byteLength(new Uint16Array(3)));
for (let size = 0; size < 9; size++) {
  for (const e of ["utf8", "utf16le", "latin1"]) {
    const b = Buffer.alloc(size);
    console.log(b.write("a😀é€", e), b);
  }
}
attempt(() => Buffer.from("x", "nope"));
attempt(() => Buffer.from("x").toString("nope"));
attempt(() => Buffer.from("x", null));
attempt(() => [Buffer.from("hello").toString("utf8", 1, 3), Buffer.from("hello").toString(undefined, -4, 99), `${Buffer.from("a")}`]);
const long = "a😀é€".repeat(150001);
for (const e of ["utf8", "utf16le"]) console.log(Buffer.from(long, e).length, Buffer.from(long, e).toString(e) === long);
const bytes = Buffer.from(long);
for (const e of ["hex", "base64", "base64url", "latin1"]) console.log(Buffer.from(bytes.toString(e), e).equals(bytes));
const { isUtf8, isAscii } = require("node:buffer");
console.log(isUtf8(bytes), isUtf8(bytes.subarray(2)), isAscii(bytes), bytes.compare(bytes.subarray(0, -1)));
