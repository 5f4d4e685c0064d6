const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const encoder = new TextEncoder();
console.log(encoder.encode("é😀\ud800"), encoder.encode(), encoder.encode(12), encoder.encode("abc").buffer.byteLength);
for (let size = 0; size < 9; size++) console.log(encoder.encodeInto("a😀€", new Uint8Array(size)));
const samples = {
  "utf-8": ["efbbbf41efbbbf", "f09f9880e282ac", "f09f98", "f09f41", "eda080", "e080", "ff41", ""],
  "utf-16le": ["fffe4100", "3dd800de", "3dd84100", "00de", "410042", "3dd8"],
};
for (const [label, list] of Object.entries(samples)) {
  for (const hex of list) {
    const bytes = Buffer.from(hex, "hex");
    for (const options of [undefined, { fatal: true }, { ignoreBOM: true }]) attempt(() => escape(new TextDecoder(label, options).decode(bytes)));
    const decoder = new TextDecoder(label);
    console.log(escape([...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") + decoder.decode()));
  }
}
console.log(new TextDecoder("latin1").decode(Uint8Array.of(0xe9, 65).buffer), new TextDecoder(" ASCII ").encoding);
attempt(() => new TextDecoder("nope"));
attempt(() => new TextDecoder().decode("text"));
for (const text of ["hi", "é", "€", "", 12]) attempt(() => btoa(text));
for (const text of ["aGk=", "aGk", " aG k= ", "6Q==", "a", "*", "aGk=="]) attempt(() => atob(text));
