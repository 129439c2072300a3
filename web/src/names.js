// The one way to shorten a name, so that it still differs from the page's other names.
//
// A name is a row of words. They matter in this order: those of the function's own name, its class, its labels such
// as `[omp region 1]`, its template arguments from the outside in, its parameters, and its namespaces. A word is
// *telling* if another name agrees with this one up to it, in that order, and then differs. Telling words go last:
// `Field<double>::operator=(Field<double> const&)` becomes `Field<double>::operator=(…)`, since parameters that do not
// tell are left out whatever the room.
//
// Views use `symbol` from `symbol.js`, which fits a name to its room, or `brief` where they need plain text.

/**
 * @typedef {object} Token
 * @property {string} text
 * @property {number | null} rank Lower matters more. Null for punctuation.
 * @property {Token[]} [frames] For an outer bracket or `::`: the words, any of which keeps it.
 */

/** @typedef {Map<string, Trie>} Trie */

const OPERATOR = String.raw`\boperator\s*(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[-+*/%^&|~!=<>,]+)`;
const TOKENS = new RegExp(String.raw`${OPERATOR}|\(anonymous namespace\)|[\p{L}\p{N}_$~#]+|[*&]+|::|[^]`, "gu");
const WORD = /[\p{L}\p{N}_$~#*&]/u;
const RANKS = { own: 0, class: 1, label: 2, arguments: 3, parameters: 100, namespace: 200 };
const BRIEF = 60;

/** @type {Set<string>} */
const known = new Set();
/** @type {string[]} */
const unread = [];
/** @type {Trie} */
const trie = new Map();

/**
 * Tells of names that others must differ from. A site does that for all of its own, whether or not they are in sight.
 * @param {Iterable<string>} names
 */
export function learnNames(names) {
  for (const name of names) {
    if (!known.has(name)) unread.push(name);
    known.add(name);
  }
}

/**
 * @param {string} name
 * @param {number} [most] Characters.
 */
export function brief(name, most = BRIEF) {
  return shorten(name, (text) => text.length <= most);
}

/**
 * The longest form that fits.
 * @param {string} name
 * @param {(text: string) => boolean} fits
 */
export function shorten(name, fits) {
  if (!name.includes("(") && fits(name)) return name;
  learnNames([name]);
  for (const other of unread.splice(0)) walk(wordsOf(tokensOf(other)));
  const tokens = tokensOf(name);
  const words = wordsOf(tokens);
  const telling = walk(words);
  const isParameter = (/** @type {Token} */ { rank }) => Math.floor(Number(rank) / RANKS.parameters) === 1;
  const useful = telling.some(isParameter) ? words : words.filter((word) => !isParameter(word));
  // The first word says what it is, and the last telling one sets it apart from the name that is most like it.
  const order = [...new Set([...words.slice(0, 1), ...telling.slice(-1), ...telling, ...useful])];
  const keeping = (/** @type {number} */ count) => spell(tokens, new Set(order.slice(0, count)));
  let [low, high] = [1, order.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(keeping(middle))) low = middle;
    else high = middle - 1;
  }
  const least = telling.at(-1) === words[0] ? 1 : Math.min(2, 1 + telling.length);
  let text = keeping(Math.max(low, least));
  // What is still too long loses its middle, since both ends may tell.
  const whole = text;
  for (let half = Math.min(BRIEF, whole.length >> 1); half > 0 && !fits(text); half--) {
    text = `${whole.slice(0, half)}…${whole.slice(-half)}`.replace(/…+/g, "…");
  }
  return text;
}

/**
 * Adds a name to the known ones, and gives its telling words.
 * @param {Token[]} words
 */
function walk(words) {
  let node = trie;
  const telling = words.filter(({ text }) => {
    const [here, next] = [node, node.get(text) ?? new Map()];
    here.set(text, next);
    node = next;
    return here.size > 1;
  });
  node.set("", new Map());
  return telling;
}

/**
 * The most important first.
 * @param {Token[]} tokens
 */
function wordsOf(tokens) {
  return tokens.filter(({ rank }) => rank !== null).sort((a, b) => Number(a.rank) - Number(b.rank));
}

/**
 * @param {string} name
 * @returns {Token[]}
 */
function tokensOf(name) {
  /** @type {Token[]} */
  const tokens = [];
  /** The words outside all brackets, for each part between `::`. @type {Token[][]} */
  const scopes = [[]];
  /** @type {string[]} */
  const brackets = [];
  /** All the words since the last `::` outside brackets. @type {Token[]} */
  let stretch = [];
  let afterParameters = false;
  for (const text of name.match(TOKENS) ?? []) {
    const scope = scopes.at(-1) ?? [];
    if (WORD.test(text)) {
      const [outer] = brackets;
      const kind = outer === "<" ? "arguments" : outer === "[" ? "label" : "parameters";
      const isOutside = outer ? outer === "{" : !afterParameters;
      // A name of C has its structure in underscores.
      for (const part of isOutside ? text.split(/(?<=[^_]_)(?=[^_])/) : [text]) {
        tokens.push({ text: part, rank: RANKS[kind] + Math.max(0, brackets.length - 1) });
        stretch.push(...tokens.slice(-1));
        if (isOutside) scope.push(...tokens.slice(-1));
      }
      continue;
    }
    if (">)]}".includes(text)) brackets.pop();
    const isFrame = brackets.length === 0 && /::|[<>()[\]{}]/.test(text);
    tokens.push({ text, rank: null, frames: isFrame ? stretch : undefined });
    if (brackets.length === 0 && text === "::") {
      scopes.push([]);
      stretch = [];
    }
    if (brackets.length === 0) afterParameters = text === ")" || (afterParameters && text !== "::");
    // What stands apart in brackets, as "(irreducible)", is a label.
    if ("<([{".includes(text)) brackets.push(text === "(" && tokens.at(-2)?.text === " " ? "[" : text);
  }
  scopes.reverse().forEach((scope, outwards) => {
    for (const word of scope) word.rank = [RANKS.own, RANKS.class][outwards] ?? RANKS.namespace + outwards;
  });
  return tokens;
}

/**
 * Each stretch that is left out becomes one "…".
 * @param {Token[]} tokens
 * @param {Set<Token>} kept
 */
function spell(tokens, kept) {
  const isWord = (/** @type {Token} */ { rank }) => rank !== null;
  let [text, before] = ["", true];
  tokens.forEach((token, at) => {
    if (isWord(token)) before = kept.has(token);
    const beside = () => {
      const next = tokens.find((other, index) => index > at && isWord(other));
      return before && (!next || kept.has(next) || tokens[at + 1]?.frames !== undefined);
    };
    const shows = isWord(token) ? before : (token.frames?.some((word) => kept.has(word)) ?? beside());
    text += shows ? token.text : text.endsWith("…") ? "" : "…";
  });
  return text;
}
