// Reads text that was written for a terminal. It keeps colours and emphasis, and drops every other escape sequence.

/** A stretch of text in one style. `classes` has only names that this file makes, and never any of the text. */
export interface Span {
  text: string;
  classes: string;
}

/** A style, as the class for each aspect that is set. */
type Style = Map<string, string>;

/** In the order of their codes, whose three bits are red, green and blue. */
const colours = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const emphases = [undefined, "bold", "dim", "italic", "underline"];

/**
 * The three forms of ECMA-48: a control sequence, a string such as a title or a link's address, and a short escape.
 * The end of each is optional, because live output can stop in the middle of one.
 */
// biome-ignore lint/suspicious/noControlCharactersInRegex: They are what it looks for.
const escapes = /\x1b(?:\[([0-?]*)[ -/]*([@-~])?|[\]PX^_][^\x07\x1b\n]*\x07?|[ -/]*[0-~]?)/g;

export function parseAnsi(output: string): Span[] {
  const spans: Span[] = [];
  const style: Style = new Map();
  /** The spans of the line that is being written. */
  let line: Span[] = [];
  /** After a carriage return, the next text takes the line's place. That is how a progress bar redraws itself. */
  let hasReturned = false;

  function endLine() {
    for (const span of line) append(spans, span);
    line = [];
  }

  function write(written: string) {
    const classes = [...style.values()].map((name) => `ansi-${name}`).join(" ");
    for (const [text] of written.matchAll(/[^\r\n]+|[\r\n]/g)) {
      if (hasReturned && text !== "\r" && text !== "\n") line = [];
      hasReturned = text === "\r";
      if (!hasReturned) line.push({ text, classes });
      if (text === "\n") endLine();
    }
  }

  let position = 0;
  for (const match of output.matchAll(escapes)) {
    const [sequence, parameters = "", command] = match;
    write(output.slice(position, match.index));
    position = match.index + sequence.length;
    if (command === "m") applyCodes(style, parameters.split(";").map(Number));
  }
  write(output.slice(position));
  endLine();
  return spans;
}

function append(spans: Span[], span: Span): void {
  const last = spans.at(-1);
  if (last?.classes === span.classes) last.text += span.text;
  else spans.push(span);
}

/** Applies the codes of a "select graphic rendition" sequence. */
function applyCodes(style: Style, codes: number[]): void {
  for (let index = 0; index < codes.length; index++) {
    const code = codes[index] ?? 0;
    const emphasis = emphases[code] ?? emphases[code - 20];
    if (code === 0) {
      style.clear();
    } else if (emphasis && code < 20) {
      style.set(emphasis, emphasis);
    } else if (emphasis) {
      style.delete(emphasis);
      // One code ends both dim and bold.
      if (emphasis === "dim") style.delete("bold");
    } else if (code === 38 || code === 48) {
      const isRgb = codes[index + 1] === 2;
      const values = codes.slice(index + 2, index + (isRgb ? 5 : 3));
      index += 1 + values.length;
      setColour(style, code, isRgb ? nearestColour(values) : paletteColour(values[0] ?? 0));
    } else if ((code >= 30 && code < 50) || (code >= 90 && code < 108)) {
      // A last digit of 9 is past the end of the list, and means the default.
      setColour(style, code, colours[code % 10]);
    }
  }
}

function setColour(style: Style, code: number, colour: string | undefined): void {
  const isBackground = (code >= 40 && code < 50) || code >= 100;
  const aspect = isBackground ? "background" : "foreground";
  if (colour) style.set(aspect, isBackground ? `on-${colour}` : colour);
  else style.delete(aspect);
}

/** The palette of 256 has the 8 colours twice, then a cube with 6 steps to a side, and then greys. */
function paletteColour(index: number): string | undefined {
  if (index < 16) return colours[index % 8];
  if (index >= 232) return "white";
  const inCube = index - 16;
  return nearestColour([Math.floor(inCube / 36), Math.floor(inCube / 6) % 6, inCube % 6]);
}

/** Every colour becomes one of the page's own, so that no output can be written in the colour of its background. */
function nearestColour(channels: number[]): string | undefined {
  const middle = (Math.max(...channels) + Math.min(...channels)) / 2;
  return colours[channels.reduce((bits, channel, place) => bits | (Number(channel > middle) << place), 0)];
}
