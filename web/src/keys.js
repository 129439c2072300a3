// Keyboard handling for widgets that keep the focus themselves and move a cursor inside.

/**
 * Keys with Alt, Ctrl or Meta stay the browser's: Alt+Left must go back, not fold a row.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions By `KeyboardEvent.key`.
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.target !== element || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  });
}

/**
 * The keys that move through a vertical list.
 * @param {(rows: number) => void} step Must clamp: Home and End are infinite steps.
 */
export function listKeys(step) {
  return {
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    PageDown: () => step(15),
    PageUp: () => step(-15),
    Home: () => step(-Infinity),
    End: () => step(Infinity),
  };
}
