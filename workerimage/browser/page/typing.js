// Gets a field ready for text, follows the keys, and reads back what the page kept.
import { Problem, clip, closest, focused, holds, idOf, isConcealed, isRendered, nextFrame, nextTask, parentOf, queryAll, squeeze, veil, veiled } from "./dom.js";
import { mention, roleOf } from "./aria.js";
import { heedsOf } from "./drawn.js";
import { workAhead } from "./later.js";
import { isOffscreen } from "./sight.js";
import { isUnseen, surfaceOf } from "./surface.js";
import { approach, enter, fieldOf, kindOf, radioNamed, setValue } from "./forms.js";
import { expose } from "./pointer.js";
import { notePassword } from "./passwords.js";
/** @typedef {import("./dom.js").El} El */
/** origins marks a secret, and secrets are its parts.
 * @typedef {{text: string, origins?: string[], secrets?: string[]}} Wording */

/** The field that is being typed in, and how things stood before. at has the caret, and held last before the latest key.
 * @type {{el: El, old: string, around: string, catcher: boolean, terminal?: boolean, at: El, last: string}} */
let typing = { el: null, old: "", around: "", catcher: false, at: null, last: "" };

/** Fields that were filled and not used since, with what they held before and after.
 * @type {Map<El, {old: string, kept: string}>} */
const filled = new Map();

/** @param {El} el */
const takesText = el => !!el && kindOf(el) === "text";

/** @param {string} text */
const lettersOf = text => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** @param {El} el @returns {string} */
function contentOf(el) {
  if (el.editContext) return el.editContext.text;
  if (!el.isContentEditable) return el.value;
  return isConcealed(el) ? el.textContent : el.innerText; // which would be dots
}

/** @param {El} el */
function selectAll(el) {
  if (el.isContentEditable) /** @type {Selection} */ (getSelection()).selectAllChildren(el);
  else if (!el.editContext) el.select();
}

/** Whether a field only catches input for an editor or a terminal, which draws the text itself.
 * @param {El} el */
const isCatcher = el => !!el.editContext || (el.isContentEditable ? getComputedStyle(el).opacity === "0" || isOffscreen(el) : roleOf(el) !== "combobox" && isUnseen(el));

/** A terminal takes Control+A for a command, and only its names and its prompt tell it from an editor.
 * @param {El} el @returns {"terminal" | "editor" | ""} */
function catcherKind(el) {
  const surface = surfaceOf(el);
  let names = "";
  closest(el, other => {
    names += ["", "id", "class", "aria-label", "aria-roledescription"].map(name => other.getAttribute(name)).join(" ");
    return other === surface;
  });
  if (/terminal|\b[hx]?term\b|\btty/i.test(names)) return "terminal";
  if (el.editContext || /editor|codemirror/i.test(names)) return "editor";
  return /shell|console|command/i.test(names) || /([$#%❯]|>>>)$/.test(squeeze(surface.innerText)) ? "terminal" : "";
}

/** @param {El} el @returns {El} */
function boxAround(el) {
  for (let i = 0; i < 4 && parentOf(el); i++) el = parentOf(el);
  return el;
}

/** The field that the page has drawn anew in place of el, or else el.
 * @param {El} el @returns {El} */
function successorOf(el) {
  if (el.isConnected) return el;
  const twins = queryAll(el.localName).filter(other => (el.id || el.name) && other.id === el.id && other.name === el.name && isRendered(other));
  return twins.length === 1 ? twins[0] : el;
}

/** The text around a field, where a tag field or an editor puts what it takes.
 * @param {El} el @param {boolean} catcher @returns {string} */
function textAround(el, catcher) {
  if (catcher) return squeeze((el.editContext && el.textContent ? el : surfaceOf(el)).innerText);
  return boxAround(el).textContent;
}

/** A field and those after it in its box, which may pass the caret along, as for a one-time code.
 * @param {El} el @returns {El[]} */
function rowFrom(el) {
  if (el.localName !== "input") return [el];
  const row = queryAll("input", boxAround(el)).filter(other => other === el || (takesText(other) && isRendered(other)));
  return row.slice(row.indexOf(el));
}

/** @param {El} el @param {Wording} wording */
function admitSecret(el, { origins }) {
  if (!origins) return;
  if (!origins.includes(self.origin)) throw new Problem(`the secret may not be typed into a page of ${self.origin}, only of ${origins.join(", ")}`);
  if (!takesText(el)) throw new Problem("a secret can only be typed into a text field");
  if (el.localName !== "input" && isRendered(el) && isCatcher(el)) throw new Problem("a secret cannot be typed into an editor or a terminal, which would draw it on the screen");
}

/** Says what kind of field the target is, and refuses a text that it cannot take. A field with a picker is set at once.
 * So is, with atOnce, a line of text that the page cannot tell from keys.
 * @param {El} target @param {Wording & {atOnce?: boolean}} wording */
export function planField(target, wording) {
  const el = fieldOf(target), kind = kindOf(el);
  let text = wording.text;
  const field = { id: idOf(el), kind, expect: text, concealed: isConcealed(el) };
  admitSecret(el, wording);
  const radio = kind !== "text" && radioNamed(el, text);
  if (radio) return { ...field, id: idOf(radio), kind: "check", expect: "true" };
  typing = { el, old: "", around: "", catcher: false, at: el, last: "" };
  if (kind === "value") return { ...field, expect: setValue(el, text) };
  if (kind !== "text") return field;
  if (el.type === "number") {
    text = text.trim();
    if (text && !/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) throw new Problem("it takes a number, such as 12 or 3.5");
  }
  if (el.localName === "input") text = text.replace(/[\r\n]+$/, "").replace(/\r?\n/g, " ");
  const split = el.maxLength >= 0 && el.type !== "number" && text.length > el.maxLength;
  if (split && (wording.origins || el.maxLength > 6 || rowFrom(el).reduce((room, box) => room + (box.maxLength > 0 && box.maxLength <= 6 ? box.maxLength : 0), 0) < text.length)) {
    throw new Problem(`it holds at most ${el.maxLength} characters (maxlength)${wording.origins ? "" : ", and the text has " + text.length}; nothing was typed`);
  }
  const exposed = approach(el), catcher = isCatcher(el), heeds = heedsOf(el), rich = (el.isContentEditable && !catcher) || !!el.editContext;
  if (catcher && !heeds.keys && !heeds.input && isOffscreen(el)) {
    throw new Problem("it lies off the page, where no person can reach it; such a field is often a trap for programs, so leave it empty");
  }
  const plain = !(heeds.keys || heeds.presses || heeds.input || rich || catcher || split || field.concealed) && /^.{1,200}$/.test(text);
  // The focus may bring out another field, or wake a script.
  if (wording.atOnce && plain && (field.id = beginTyping(el, { text }).id) === idOf(el) && !Object.values(heedsOf(el)).includes(true)) {
    document.execCommand("insertText", false, text);
    if (checkTyped(text).match === "exact") return { ...field, kind: "filled" };
  }
  return {
    ...field, expect: text, split, catcher, serves: catcher ? catcherKind(el) : "", line: el.localName === "input", rich, heeds: heedsOf(typing.el),
    // A second press would shut a list that the first has opened.
    pressable: exposed && !el.readOnly && el.getAttribute("aria-expanded") !== "true" && !(filled.has(el) && el === focused()),
  };
}

/** The field that a press has brought out in place of the planned one, as for a search box that opens a dialog. */
export function fieldInstead() {
  const { el } = typing, other = focused();
  return other !== el && takesText(other) && !holds(el, other) && !(el.isConnected && isRendered(el) && expose(el, { stay: true }).point) ? idOf(other) : 0;
}

/** Inserts a secret in the turn that checked the origin, so that no other frame can take the focus first.
 * @param {El} el @param {Wording} wording */
function insertSecret(el, wording) {
  admitSecret(el, wording);
  const old = contentOf(el);
  if (veiled.has(el)) selectAll(el); // a password that was only changed a little would get past the mask
  veil(el, true);
  for (const secret of [...(wording.secrets || []), wording.text]) notePassword(el, secret, true);
  document.execCommand("insertText", false, wording.text);
  if (contentOf(el) !== old) notePassword(el, contentOf(el), true); // as the page has formatted it
}

/** Focuses a field and selects its content. With ownSelection that is left to the editor's key.
 * @param {El} el @param {Wording & {again?: boolean, ownSelection?: boolean}} options */
export function beginTyping(el, options) {
  // A decoy, such as a search box, may give way to the real field, at a press or at the focus.
  const gaveWay = () => !(el.isConnected && isRendered(el)) && takesText(focused());
  if (!gaveWay()) enter(el);
  if (gaveWay()) el = focused();
  if (!holds(el, focused()) && !(el.isContentEditable && holds(focused(), el))) {
    const other = focused();
    throw new Problem(`it does not take the focus${other && other !== document.body ? ", which stays on " + mention(other) : ""}`, true);
  }
  const catcher = isCatcher(el), content = contentOf(el), selection = /** @type {Selection} */ (getSelection());
  if (!options.ownSelection) selectAll(el);
  else if (el.isContentEditable && selection.rangeCount) selection.collapseToEnd(); // or a block editor would select every block
  typing = { el, old: options.again ? "" : content, around: textAround(el, catcher), catcher, terminal: catcher && catcherKind(el) === "terminal", at: focused(), last: "" };
  if (options.origins) insertSecret(el, options);
  return { id: idOf(el), empty: !content || (el.isContentEditable && content === "\n") };
}

/** Follows the editor's own key for selecting all, and says whether there is a selection. */
export function finishSelecting() {
  const { el } = typing, selection = /** @type {Selection} */ (getSelection());
  if (!el.isContentEditable) return (el.editContext || el).selectionStart !== (el.editContext || el).selectionEnd;
  if (selection.isCollapsed || !holds(el, selection.anchorNode) || !holds(el, selection.focusNode)) selectAll(el);
  return true;
}

/** Offers text as a paste, which an editor neither indents nor closes brackets in, and says whether it was taken.
 * @param {string} text */
export function offerPaste(text) {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  return !typing.el.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true }));
}

/** Gets ready for keys that go wherever the caret is. If that is in a frame, it returns the frame.
 * @param {Wording} wording */
export function beginAtCaret(wording) {
  const at = focused() || document.documentElement;
  admitSecret(at, wording);
  if (/^(i?frame|object)$/.test(at.localName)) return { frame: idOf(at) };
  const isField = takesText(at), catcher = !isField || isCatcher(at);
  typing = { el: null, old: "", around: "", catcher, at, last: isField ? contentOf(at) : "" };
  if (wording.origins) {
    insertSecret(at, wording);
    if (contentOf(at) === typing.last) throw new Problem("the field did not take the secret; type it with the field as target");
  }
  return { catcher, lines: at.localName !== "input", concealed: isConcealed(at), nowhere: !isField && at === document.body };
}

/** Whether the page has lately put something off by no more than a frame, as masks and counters do. */
const hasWorkDue = () => workAhead(Date.now() - 1000).some(left => left <= 17);

/** Gives the page the time that a key needs, and says whether the next may follow.
 * @param {{typed: string, paced: boolean}} key */
export async function keyLanded({ typed, paced }) {
  await nextTask();
  for (let frames = 3; frames > 0 && hasWorkDue(); frames--) await nextFrame();
  const { el, at, last } = typing, reads = !typing.catcher && takesText(at);
  const atEnd = () => typeof at.selectionStart !== "number" || at.selectionStart === at.value.length;
  // A page that rewrites the field, or moves on, may put the caret in its place some frames later.
  const calm = !reads || (focused() === at && (at.isContentEditable || (contentOf(at) === last + typed && atEnd())));
  for (let frames = calm ? Number(paced) : 3; frames > 0; frames--) await nextFrame();
  const now = (typing.at = focused());
  typing.last = takesText(now) ? contentOf(now) : "";
  if (!el || now === at) return true;
  if (!takesText(now)) return false;
  if (!(at.isConnected && isRendered(at))) return !!(typing.el = now); // drawn anew
  if (!rowFrom(el).includes(now)) return false;
  selectAll(now);
  return true;
}

/** How the text that an editor or a terminal draws has come out. Only the lines near the caret may be drawn.
 * @param {El} el @param {string} text */
function drawnMatch(el, text) {
  const unnumbered = (/** @type {string} */ drawn) => lettersOf(drawn).replace(/\d/g, "");
  const drawn = textAround(el, true), before = unnumbered(typing.around);
  const lastLine = lettersOf(text.trim().split("\n").pop() || "").slice(-30);
  if (!lettersOf(drawn).includes(lastLine)) return contentOf(el) === text && (el.editContext || el.localName === "input") ? "exact" : "unseen";
  if (contentOf(el) === text && drawn === typing.around) return "exact";
  if (typing.terminal) return drawn === typing.around && text ? "unseen" : "exact";
  return before && unnumbered(drawn).includes(before + unnumbered(text)) && unnumbered(text) ? "added" : "exact";
}

/** @param {El} el @param {string} text */
function heldMatch(el, text) {
  const holding = contentOf(el), have = lettersOf(holding), want = lettersOf(text);
  if (holding === text || (el.localName !== "input" ? squeeze(holding) === squeeze(text) : el.type === "email" && holding === text.trim())) return "exact";
  if (have && have.length < want.length) {
    const row = rowFrom(el).map(box => (veiled.has(box) || (isConcealed(box) && box.value.length > 1) ? "" : lettersOf(contentOf(box))));
    if (row.join("").startsWith(want)) return "exact";
  }
  if (el.type === "password" || (typing.old && holding === typing.old + text)) return "no";
  if (want ? have === want || (have.includes(want) && have.length <= want.length + 3) : !have && !text) return "formatted";
  if (want && el.selectionStart === text.length && have.startsWith(want) && el.selectionEnd === holding.length) return "formatted"; // inline completion
  if (el.isContentEditable && want.length > 500 && have.endsWith(want.slice(-200)) && have.length < want.length) return "exact"; // it draws only the lines in view
  const around = textAround(el, false);
  const times = (/** @type {string} */ where) => lettersOf(where).split(lettersOf(text.trim().split(/[,;\n ]/)[0]) || want).length;
  if (want && (/[,;\n ]/.test(text) || have.length <= 1) && times(around) > times(typing.around) && want.endsWith(have)) return "taken";
  return !holding && around !== typing.around ? "emptied" : "no";
}

/** Compares what the page kept with what was typed.
 * @param {string} text */
export function checkTyped(text) {
  const el = successorOf(typing.el);
  if (!el.isConnected) throw new Problem("stale");
  const match = typing.catcher && !isConcealed(el) ? drawnMatch(el, text) : heldMatch(el, text);
  const kept = contentOf(el);
  for (const earlier of filled.keys()) if (successorOf(earlier) === el) filled.delete(earlier);
  if (kept && !typing.catcher && (match === "exact" || match === "formatted")) filled.set(el, { old: typing.old, kept });
  return { match, id: idOf(el), holding: isConcealed(el) ? "something else" : JSON.stringify(clip(kept, 200)) };
}

/** The text field that has the focus, if a click on el has given it that, or el is part of what it draws.
 * @param {El} el @param {number} before the field that had it */
export function fieldBehind(el, before) {
  const field = focused();
  if (!takesText(field)) return 0;
  return idOf(field) !== before || (isCatcher(field) && (holds(surfaceOf(field), el) || holds(el, field))) ? idOf(field) : 0;
}

/** Refuses, once, to send a form that has lost what was typed into it, as to a script that started late.
 * @param {El} sender */
export function checkFilled(sender) {
  for (const [typedIn, { old, kept }] of filled) {
    const el = successorOf(typedIn), now = contentOf(el);
    if (now === kept || (now.trim() && now !== old) || !el.isConnected || !isRendered(el) || (el.form && sender.form && el.form !== sender.form)) continue;
    filled.delete(typedIn);
    if (!isConcealed(el) && squeeze(textAround(el, false)).includes(kept)) continue; // it has become a tag
    throw new Problem(`the page has ${now.trim() ? "reset" : "emptied"} ${mention(el)}\x01${idOf(el)}\x02 since it was typed into; type into it again, or repeat this call to go on without`);
  }
}

/** Input that may use a field's text up is no loss of it.
 * @param {Event} event */
function forgetFilled(event) {
  if (!event.isTrusted || !filled.size) return;
  const target = /** @type {El} */ (event.composedPath()[0]);
  filled.delete(target);
  if (event.type === "click" ? !closest(target, el => el.matches("input:not([type=submit],[type=button],[type=reset],[type=image]),textarea,select,label,:read-write")) :
    /^(Enter|Escape)$/.test(/** @type {KeyboardEvent} */ (event).key)) filled.clear();
}

export function watchFilled() {
  for (const type of ["keydown", "input", "click"]) addEventListener(type, forgetFilled, true);
}
