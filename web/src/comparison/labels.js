// Short labels for the runs' columns. A long name loses the words that most runs share, and keeps those that differ.

/** In characters. It takes up to three lines above a narrow column. */
const LONGEST = 26;

/**
 * `gcc -O3 -march=native -ffast-math` becomes `gcc … -ffast-math` among other builds with `-O3 -march=native`.
 * @param {string[]} names
 */
export function labels(names) {
  // Flags have hyphens inside them. The names of folders have them in place of spaces.
  const word = names.some((name) => name.includes(" ")) ? /[\s/]*[^\s/]+/g : /[/_-]*[^/_-]+/g;
  const all = names.map((name) => [...(name.match(word) ?? [])]);
  const key = (/** @type {string} */ text) => text.replace(/^[\s/_-]+|[,:]$/g, "");
  const sets = all.map((words) => new Set(words.map(key)));
  const having = (/** @type {string[]} */ words) => sets.filter((set) => words.every((it) => set.has(key(it)))).length;

  return all.map((words, at) => {
    const kept = new Set(words.keys());
    const spell = () => words.map((text, index) => (kept.has(index) ? text : " …")).join("").replace(/( …)+/g, " …");
    const commonFirst = [...words.entries()].reverse().sort(([, a], [, b]) => having([b]) - having([a]));
    const alike = having(words);
    for (const [index] of commonFirst) {
      if (spell().length <= LONGEST || kept.size === 1) break;
      kept.delete(index);
      if (having(words.filter((_, other) => kept.has(other))) > alike) kept.add(index);
    }
    return breakable(kept.size === words.length ? (names[at] ?? "") : spell().trim());
  });
}

/**
 * A line may end after the `=` of a flag, and neither after its first hyphen nor within "2 threads".
 * @param {string} text
 */
function breakable(text) {
  return text.replace(/(?<=^| )-+/g, "$&\u2060").replaceAll("=", "=\u200b").replace(/(?<=(^| )\d+) /g, "\u00a0");
}
