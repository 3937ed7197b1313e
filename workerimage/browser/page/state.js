// The page in brief: its headings and controls.
import { clip, isRendered, queryAll, squeeze } from "./dom.js";
import { checkableRoles, checkedState, controlRoles, isDisabled, roleOf, valueOf } from "./aria.js";
import { describe } from "./locate.js";
/** @typedef {import("./dom.js").El} El */

const sensitiveField = /token|secret|key|auth|credential|passw|cvv|ssn/i;

/** @param {El} el */
function briefControl(el) {
  const { role, name, label, text, selector } = describe(el);
  const attribute = (/** @type {string} */ key) => clip(el.getAttribute(key) || "", 200);
  const sensitive = sensitiveField.test(attribute("name") + " " + attribute("id"));
  return {
    tag: el.localName, role, selector, label: clip(label, 100),
    text: clip(text || (role === "button" || role === "link" ? name : ""), 100),
    id: attribute("id"), name: attribute("name"), type: attribute("type"), href: attribute("href"),
    placeholder: attribute("placeholder"), ariaLabel: attribute("aria-label"),
    value: sensitive ? "" : clip(valueOf(el), 200),
    checked: checkableRoles.has(role) ? checkedState(el) === "true" : undefined,
    disabled: isDisabled(el),
  };
}

/** The first that pass, without testing the rest.
 * @param {El[]} all @param {number} limit @param {(el: El) => boolean} test */
function firstOf(all, limit, test) {
  const found = [];
  for (let i = 0; i < all.length && found.length < limit; i++) if (test(all[i])) found.push(all[i]);
  return found;
}

/** @param {{headings: number, controls: number}} limits */
export function brief(limits) {
  const matters = (/** @type {El} */ el) => el.matches("a,button,input,select,textarea,summary,[contenteditable]") ||
    controlRoles.has(roleOf(el)) || /^(alert|status|dialog|alertdialog)$/.test(roleOf(el));
  return {
    headings: firstOf(queryAll("h1,h2,h3"), limits.headings, isRendered)
      .map(el => ({ level: Number(el.localName[1]), text: clip(squeeze(el.innerText), 200) })),
    controls: firstOf(queryAll("a,button,input,select,textarea,summary,[contenteditable],[role]"), limits.controls, el => isRendered(el) && matters(el))
      .map(briefControl),
  };
}
