const samples = {
  sjis: "94848fe3836583588367",
  "euc-jp": "c7e4bee5",
  "iso-2022-jp": "1b244247643e651b284241",
  gb18030: "cffacadb81308a3795328236",
  big5: "be50b0e2",
  "euc-kr": "b8c5c3e2",
  cp1251: "cff0e8e2e5f2",
  "koi8-r": "f0d2c9d7c5d4",
  latin2: "a3f364bc",
  "iso-8859-15": "a4",
  macintosh: "8e",
  "utf-16be": "feff58f2d83dde00",
};
for (const [label, hex] of Object.entries(samples)) {
  const bytes = Buffer.from(hex, "hex");
  const decoder = new TextDecoder(` ${label.toUpperCase()}`);
  const inPieces = [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("");
  console.log(decoder.encoding, inPieces + decoder.decode(), decoder.decode(bytes));
}

// The odd byte puts the end of each piece that the host decodes inside a character.
const long = Buffer.concat([Buffer.from("x"), Buffer.from("9484".repeat(300_000), "hex")]);
console.log(new TextDecoder("shift_jis", { fatal: true }).decode(long) === `x${"売".repeat(300_000)}`);

for (const attempt of [() => new TextDecoder("shift_jis", { fatal: true }).decode(Uint8Array.of(0x94)), () => new TextDecoder("iso-2022-kr")]) {
  try {
    attempt();
  } catch (error) {
    console.log(error.name, error.code);
  }
}
