/** Runs in the page's own world: calls the agent's function and returns its result as bounded JSON.
 * @param {any} value a function, or the value of an expression @param {Element} [element] */
export async function evaluate(value, element) {
  const result = await (typeof value === "function" ? value(element) : value);
  /** @type {any[]} */
  const path = [];
  const json = JSON.stringify(result, function (_, item) {
    if (typeof item === "bigint" || typeof item === "function" || item instanceof Error || (typeof item === "number" && !isFinite(item))) return String(item);
    if (item instanceof Node) return `<${item.nodeName.toLowerCase()}>`;
    if (typeof item !== "object" || !item) return item;
    path.length = path.indexOf(this) + 1;
    if (path.includes(item)) return "[circular]";
    const plain = item instanceof Map ? Object.fromEntries(item) : item instanceof Set || item instanceof NodeList || item instanceof HTMLCollection ? [...item] : item;
    path.push(item, plain);
    return plain;
  });
  if (json && json.length > 8000000) throw new Error("the result is over 8,000,000 characters; return less");
  return json;
}
