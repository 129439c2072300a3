// The one way to shorten a name, so that it still differs from the page's other names.
//
// A name is a row of words. They matter in this order: those of the function's own name, its class, its labels such
// as `[omp region 1]`, its template arguments from the outside in, its parameters, and its namespaces. A word is
// *telling* if another name agrees with this one up to it, in that order, and then differs. Telling words go last:
// `Field<double>::operator=(Field<double> const&)` becomes `Field<double>::operator=`, since parameters that do not
// tell are left out whatever the room. Of a name that is still too long, so are the arguments that do not tell.
//
// Views use `symbol` from `symbol.js`, which fits a name to its room, or `brief` where they need plain text.

/**
 * @typedef {object} Token
 * @property {string} text
 * @property {keyof typeof RANKS} kind
 * @property {number | null} rank Lower matters more. Null for punctuation.
 * @property {Token[]} [frames] For an outer bracket or `::`: the words, any of which keeps it.
 */

/** @typedef {Map<string, Trie>} Trie */

const OPERATOR = String.raw`\boperator\s*(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[-+*/%^&|~!=<>,]+)`;
const TOKENS = new RegExp(String.raw`${OPERATOR}|\(anonymous namespace\)|[\p{L}\p{N}_$~#]+|[*&]+|::|[^]`, "gu");
const WORD = /[\p{L}\p{N}_$~#*&]/u;
const RANKS = { own: 0, class: 1, label: 2, arguments: 3, parameters: 100, namespace: 200 };
const BRIEF = 60;
const LEAST_OF_A_WORD = 4;

/** @type {Set<string>} */
const known = new Set();
/** Those that are not in the trie yet. @type {Set<string>} */
const unread = new Set();
/** @type {Trie} */
const trie = new Map();

/**
 * Tells of names that others must differ from. A site does that for all of its own, whether or not they are in sight.
 * @param {Iterable<string>} names
 */
export function learnNames(names) {
  for (const name of names) {
    if (!known.has(name)) unread.add(name);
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
  const tokens = tokensOf(name);
  const words = wordsOf(tokens);
  // Only a name with the same first word can be mistaken for it, and a page may have thousands of others.
  for (const other of unread) {
    if (other.includes(words[0]?.text ?? "") && unread.delete(other)) walk(wordsOf(tokensOf(other)));
  }
  const telling = walk(words);
  const needed = telling.some(({ kind }) => kind === "parameters")
    ? words
    : words.filter(({ kind }) => kind !== "parameters");
  const most = spell(tokens, new Set(needed));
  if (fits(most)) return most;
  // The first word says what it is, and the last telling one sets it apart from the name that is most like it.
  const others = needed.filter(({ kind }) => kind !== "arguments");
  const order = [...new Set([...words.slice(0, 1), ...telling.slice(-1), ...telling, ...others])];
  const keeping = (/** @type {number} */ count) => spell(tokens, new Set(order.slice(0, count)));
  let [low, high] = [1, order.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(keeping(middle))) low = middle;
    else high = middle - 1;
  }
  // The start of the next word may still have room. That of the word which sets it apart might not do so.
  const next = order[low] === telling.at(-1) ? undefined : order[low];
  for (let length = Math.min(BRIEF, (next?.text.length ?? 0) - 2); next && length >= LEAST_OF_A_WORD; length--) {
    next.text = `${next.text.slice(0, length)}…`;
    if (fits(keeping(low + 1))) return keeping(low + 1);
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
  /** The words of each part between `::`, with its template arguments. @type {Token[][]} */
  const scopes = [[]];
  /** The kind of the outer bracket that is open, and its words. @type {{kind: Token["kind"], words: Token[]} | null} */
  let outer = null;
  let [depth, afterParameters] = [0, false];
  for (const text of name.match(TOKENS) ?? []) {
    const scope = scopes.at(-1) ?? [];
    if ("<([{".includes(text) && depth++ === 0) {
      // What stands apart in parentheses, as "(irreducible)", is a label.
      const isLabel = text === "[" || (text === "(" && tokens.at(-1)?.text === " ");
      if (isLabel && tokens.at(-1)?.text === " ") Object.assign(tokens.at(-1) ?? {}, { kind: "label" });
      if (text === "<" || text === "{") outer = { kind: text === "<" ? "arguments" : "own", words: scope };
      else outer = { kind: isLabel ? "label" : "parameters", words: [] };
      tokens.push({ text, kind: outer.kind, rank: null, frames: outer.words });
    } else if (">)]}".includes(text) && outer && --depth === 0) {
      tokens.push({ text, kind: outer.kind, rank: null, frames: outer.words });
      [afterParameters, outer] = [outer.kind === "parameters", null];
    } else if (text === "::" && !outer) {
      tokens.push({ text, kind: "own", rank: null, frames: scope });
      scopes.push([]);
      afterParameters = false;
    } else {
      const kind = outer?.kind ?? (afterParameters ? "parameters" : "own");
      const token = { text, kind, rank: WORD.test(text) ? RANKS[kind] + Math.max(0, depth - 1) : null };
      tokens.push(token);
      if (token.rank !== null) (outer?.words ?? scope).push(token);
    }
  }
  scopes.reverse().forEach((scope, outwards) => {
    for (const word of scope.filter(({ kind }) => kind === "own" && outwards > 0)) {
      word.kind = outwards === 1 ? "class" : "namespace";
      word.rank = RANKS[word.kind] + outwards - 1;
    }
  });
  // A name of C has its structure in underscores.
  return tokens.flatMap((token) => {
    if (token.kind !== "own" || token.rank === null) return token;
    const [first = "", ...later] = token.text.split(/(?<=[^_]_)(?=[^_])/);
    return [Object.assign(token, { text: first }), ...later.map((text) => ({ ...token, text }))];
  });
}

/**
 * Each stretch that is left out becomes one "…", but parameters and labels that go altogether leave no trace.
 * @param {Token[]} tokens
 * @param {Set<Token>} kept
 */
function spell(tokens, kept) {
  const kinds = new Set([...kept].map(({ kind }) => kind));
  const left = tokens.filter(({ kind }) => kinds.has(kind) || (kind !== "parameters" && kind !== "label"));
  let [text, before] = ["", true];
  left.forEach((token, at) => {
    if (token.rank !== null) before = kept.has(token);
    const isBetweenKept = () => {
      if (!before && !left[at - 1]?.frames) return false;
      let after = at + 1;
      while (left[after]?.rank === null && !left[after]?.frames) after++;
      const next = left[after];
      return !next || next.rank === null || kept.has(next);
    };
    const shows = token.rank !== null ? before : (token.frames?.some((word) => kept.has(word)) ?? isBetweenKept());
    text += shows ? token.text : text.endsWith("…") ? "" : "…";
  });
  return text.trimEnd();
}
