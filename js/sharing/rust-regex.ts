/**
 * Polars searches names with Rust's regex crate. This rewrites such a pattern for JavaScript, and
 * refuses what it cannot rewrite, so that a saved page never finds other slices than the notebook.
 */

const WORD = String.raw`[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]`;
const WORD_START = `(?<!${WORD})(?=${WORD})`;
const WORD_END = `(?<=${WORD})(?!${WORD})`;

const CLASSES: Record<string, string> = { d: "\\p{Nd}", s: "\\p{White_Space}", w: WORD };
const CONTROLS: Record<string, string> = { a: "\x07", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const ANCHORS: Record<string, string> = {
  A: "^",
  z: "$",
  b: `(?:${WORD_START}|${WORD_END})`,
  B: `(?!${WORD_START}|${WORD_END})`,
  "<": WORD_START,
  ">": WORD_END,
};
const ASCII_CLASSES: Record<string, string> = {
  alnum: "0-9A-Za-z",
  alpha: "A-Za-z",
  ascii: "\\x00-\\x7f",
  blank: "\\t ",
  cntrl: "\\x00-\\x1f\\x7f",
  digit: "0-9",
  graph: "\\x21-\\x7e",
  lower: "a-z",
  print: "\\x20-\\x7e",
  punct: "\\x21-\\x2f\\x3a-\\x40\\x5b-\\x60\\x7b-\\x7e",
  space: "\\t-\\r ",
  upper: "A-Z",
  word: "0-9A-Za-z_",
  xdigit: "0-9A-Fa-f",
};
export const NEEDS_NOTEBOOK = "this syntax needs the notebook";

/** Ignores case, unless the pattern begins with `(?-i)`. Throws with a reason to show. */
export function fromRustRegex(pattern: string): RegExp {
  const parser = new Parser(pattern);
  const flags = parser.take(/\(\?-i\)/y) ? "v" : "iv";
  const source = parser.all(flags === "iv");
  try {
    return new RegExp(source, flags);
  } catch {
    throw new Error("not a valid regular expression");
  }
}

export function literal(text: string): string {
  return Array.from(text, (letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`).join("");
}

function refuse(reason: string): never {
  throw new Error(reason);
}

class Parser {
  private at = 0;
  private ignoresCase = true;

  constructor(private readonly pattern: string) {}

  all(ignoresCase: boolean): string {
    this.ignoresCase = ignoresCase;
    const source = this.alternatives();
    return this.at < this.pattern.length ? refuse("unopened group") : source;
  }

  /** `token` must be sticky. */
  take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.at;
    const found = token.exec(this.pattern);
    if (found) this.at = token.lastIndex;
    return found;
  }

  private alternatives(): string {
    let source = "";
    while (!this.take(/(?=\)|$)/y)) {
      if (this.take(/\|/y)) source += "|";
      else if (!(this.ignoresCase && this.take(/\(\?i\)/y))) source += this.repeated(this.atom());
    }
    return source;
  }

  private repeated(atom: string): string {
    const repeat = this.take(/(?:[*+?]|\{\s*\d+\s*(?:,|,\s*\d+\s*)?\})\??/y);
    return repeat ? this.repeated(`(?:${atom})${repeat[0].replace(/\s/g, "")}`) : atom;
  }

  private atom(): string {
    if (this.take(/\\b\{[a-z]/y)) refuse(NEEDS_NOTEBOOK);
    if (this.take(/[*+?{]/y)) refuse("a repetition is incomplete; write \\{ for a brace");
    if (this.take(/\./y)) return "[^\\n]";
    if (this.take(/\(/y)) return this.group();
    if (this.take(/\[/y)) return this.bracket();
    const anchor = this.take(/[$^]|\\([AzbB<>])/y);
    if (anchor) return ANCHORS[anchor[1]] ?? anchor[0];
    return this.namedClass() ?? this.letter();
  }

  private group(): string {
    if (this.take(/\?<?[=!]/y)) refuse("look-around is not supported");
    const name = this.take(/\?P?<([A-Za-z_]\w*)>/y)?.[1];
    const isPlain = name || this.take(/\?:|(?!\?)/y) || (this.ignoresCase && this.take(/\?i:/y));
    if (!isPlain) refuse(NEEDS_NOTEBOOK);
    const inner = this.alternatives();
    return this.take(/\)/y) ? `(?${name ? `<${name}>` : ":"}${inner})` : refuse("unclosed group");
  }

  private bracket(): string {
    let source = this.take(/\^/y) ? "^" : "";
    // At the start, these stand for themselves.
    source += literal(this.take(/-+|\]/y)?.[0] ?? "");
    while (!this.take(/\]/y)) {
      if (this.take(/$/y)) refuse("unclosed character class");
      if (this.take(/&&|--|~~/y)) refuse(NEEDS_NOTEBOOK);
      const [, negation, name] = this.take(/\[:(\^?)([a-z]+):\]/y) ?? [];
      if (name) {
        if (!Object.hasOwn(ASCII_CLASSES, name)) refuse(NEEDS_NOTEBOOK);
        source += `[${negation}${ASCII_CLASSES[name]}]`;
      } else if (this.take(/\[/y)) {
        source += this.bracket();
      } else {
        source += this.namedClass() ?? this.letter();
        if (this.take(/-(?![-\]])/y)) source += `-${this.namedClass() ?? this.letter()}`;
      }
    }
    return `[${source}]`;
  }

  private namedClass(): string | null {
    const short = this.take(/\\([dswDSW])/y)?.[1];
    if (short) return CLASSES[short] ?? `[^${CLASSES[short.toLowerCase()]}]`;
    const [, sign, letter, name] = this.take(/\\([pP])(?:([A-Z])|\{(\w+)\})/y) ?? [];
    if (!sign) return null;
    const forms = [letter ?? name, `Script=${name}`].map((each) => `\\${sign}{${each}}`);
    return forms.find(isValid) ?? refuse(NEEDS_NOTEBOOK);
  }

  private letter(): string {
    const code = this.take(/\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|[xuU]\{([\da-fA-F]+)\})/y);
    if (code) return `\\u{${code[1] ?? code[2] ?? code[3]}}`;
    if (this.take(/\\\d/y)) refuse("backreferences are not supported");
    const found = this.take(/\\([afnrtv])|\\([ -/:;=?@[-`{-~])|([^\\])/uy);
    if (!found) refuse("unrecognized escape sequence");
    return literal(CONTROLS[found[1]] ?? found[2] ?? found[3]);
  }
}

function isValid(source: string): boolean {
  try {
    return Boolean(new RegExp(source, "v"));
  } catch {
    return false;
  }
}
