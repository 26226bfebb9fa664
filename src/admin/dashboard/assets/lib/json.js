// JSON read without passing its numbers through floats, so long ids keep their digits.

/** @typedef {{kind: "name" | "string" | "literal" | "layout", text: string}} Token */

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$))(\s*:)?|[{[]\s*[}\]]|[{}[\],]|[^\s"{}[\],]+/g;
/** Deeper levels are indented no further, so that the layout cannot outgrow the text by much. */
const DEEPEST = 24;

/**
 * Parses JSON, but leaves as JSON text each value whose path `isQuoted`. It is for the parts of a reply
 * that hold a user's data.
 * @param {string} text
 * @param {(path: string[]) => boolean} isQuoted A path has the names from the top down, and "" for a list.
 * @returns {any}
 */
export function parseQuoting(text, isQuoted) {
  /** @type {string[]} */
  const path = [];
  const parts = [];
  let [copied, quotedDepth] = [0, 0];
  for (const { 0: token, 1: name = "", 2: colon, index } of text.matchAll(TOKEN)) {
    if (quotedDepth && quotedDepth === path.length && (token === "," || token === "}")) {
      parts.push(JSON.stringify(text.slice(copied, index).trim()));
      [copied, quotedDepth] = [index, 0];
    }
    if (token === "{" || token === "[") path.push("");
    else if (token === "}" || token === "]") path.pop();
    else if (colon && !quotedDepth) {
      path[path.length - 1] = name.slice(1, -1);
      if (!isQuoted(path)) continue;
      parts.push(text.slice(copied, index + token.length));
      [copied, quotedDepth] = [index + token.length, path.length];
    }
  }
  return JSON.parse(parts.join("") + text.slice(copied));
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * The tokens of valid JSON, or of its start, with indentation between them.
 * @param {string} text
 * @returns {Generator<Token>}
 */
export function* prettyTokens(text) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST))}`;
  for (const [token, string, colon] of text.matchAll(TOKEN)) {
    if (string) {
      yield { kind: colon ? "name" : "string", text: string };
      if (colon) yield { kind: "layout", text: ": " };
    } else if (token === "{" || token === "[") {
      depth += 1;
      yield { kind: "layout", text: token + newLine() };
    } else if (token === "}" || token === "]") {
      depth -= 1;
      yield { kind: "layout", text: newLine() + token };
    } else if (token === ",") {
      yield { kind: "layout", text: token + newLine() };
    } else {
      yield { kind: /^[{[]/.test(token) ? "layout" : "literal", text: token.replace(/\s/g, "") };
    }
  }
}
