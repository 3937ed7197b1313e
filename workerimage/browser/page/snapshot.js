// The page as an outline. An element's number is written between \x01 and \x02; the engine makes it a ref.
import { clip, closest, eachChild, elementAt, focused, holds, holdsOnlyText, idOf, isConcealed, isRendered, parentOf, queryAll, shadowOf, squeeze } from "./dom.js";
import { controlRoles, labelsOf, nameOf, namedByContent, roleOf, statesOf, valueOf, words } from "./aria.js";
/** @typedef {import("./dom.js").El} El */
/** @typedef {{el: El, role: string, name: string, states: string, value: string, children: Item[], ref: boolean}} Entry */
/** @typedef {Entry | string} Item */
/** What a walk knows of an element's ancestors.
 * @typedef {{cursor: string, mute: boolean, control: boolean, shown: boolean, long: boolean}} Scope */

const skippedTags = words("script style template noscript head datalist defs title desc");
const leafTags = words("input textarea img iframe frame video audio progress meter hr embed");
const shadowHosts = words("article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span");
const cellRoles = words("cell gridcell columnheader rowheader");
const shownEmpty = words("img iframe canvas video audio embed separator progressbar meter dialog alertdialog scrollbar application");
const neverClips = words("inline table-row");
const withVisibility = { visibilityProperty: true };
const handCursor = /pointer|grab|move|resize|crosshair|zoom/;
const maxEntries = 200000;
const maxChars = 4000000;
const longTable = 100;

/** Elements that the engine has already asked CDP about.
 * @type {WeakSet<Element>} */
const inspected = new WeakSet();
/** Elements of the last walk that may have a closed shadow root or hold a frame.
 * @type {El[]} */
const suspects = [];
/** Scrolling boxes of the last walk.
 * @type {El[]} */
export const scrollers = [];

let entries = 0;
let thorough = false;
/** @type {El} */
let active = null;

/** Whether a person can see an element that is hidden from assistive technology.
 * @param {El} el */
function seenAnyway(el) {
  if (!el.checkVisibility({ opacityProperty: true })) return false;
  if (!/[\p{L}\p{N}]{2}/u.test(el.textContent) && !el.matches("a,button,input,select") && !el.querySelector("a,button,input,select")) return false;
  const box = el.getBoundingClientRect();
  const x = box.left + box.width / 2, y = box.top + box.height / 2;
  if (box.width < 2 || box.height < 2 || x < 0 || x > innerWidth) return false;
  const top = Math.max(box.top, 0), bottom = Math.min(box.bottom, innerHeight);
  if (bottom - top >= 2) return holds(el, elementAt(x, (top + bottom) / 2));
  return box.height < innerHeight && !closest(el, outer => {
    const style = getComputedStyle(outer), edge = outer.getBoundingClientRect();
    return style.position === "fixed" || (/hidden|clip/.test(style.overflow) && (x < edge.left || x > edge.right || y < edge.top || y > edge.bottom));
  });
}

/** Whether a box of no size clips all its content away.
 * @param {El} el @param {CSSStyleDeclaration} style */
function collapsed(el, style) {
  if (el === document.body || /^(inline|contents)$/.test(style.display) || (el.clientHeight && el.clientWidth)) return false;
  const escapes = style.position === "static" ? /fixed|absolute/ : /fixed/;
  return !queryAll("*", el).some(inner => escapes.test(getComputedStyle(inner).position));
}

/** @param {El} el @param {CSSStyleDeclaration} style */
function scrollState(el, style) {
  const down = /auto|scroll/.test(style.overflowY) ? el.scrollHeight - el.clientHeight : 0;
  const across = /auto|scroll/.test(style.overflowX) ? el.scrollWidth - el.clientWidth : 0;
  if (down <= 1 && across <= 1) return "";
  scrollers.push(el);
  return (down > 1 ? ` [scroll=${Math.round(el.scrollTop)}/${down}]` : "") + (across > 1 ? ` [scroll-x=${Math.round(el.scrollLeft)}/${across}]` : "");
}

/** @param {El} el @param {string} role @param {string} states @returns {Entry} */
function entryFor(el, role, states) {
  entries++;
  // Most of a large page is cells and rows that have no attribute to take a name or a state from.
  if ((role === "cell" || role === "row") && el !== active && !el.hasAttributes()) return { el, role, name: "", states, value: "", children: [], ref: true };
  const name = nameOf(el, role);
  const hasValue = role !== "cell" && role !== "link" && role !== "row" && el.localName !== "button";
  return { el, role, name, states: statesOf(el, role) + states + (el === active ? " [active]" : ""), value: hasValue ? valueOf(el) : "", children: [], ref: true };
}

/** Joins runs of text and drops the empty ones.
 * @param {Item[]} items */
function tidy(items) {
  /** @type {Item[]} */
  const out = [];
  let run = "";
  for (const item of items) {
    if (typeof item === "string") {
      run += item;
      continue;
    }
    if (run && (run = squeeze(run))) out.push(run);
    run = "";
    out.push(item);
  }
  if (run && (run = squeeze(run))) out.push(run);
  return out;
}

/** Whether a field's name hides a property of its form that the walk needs.
 * @param {El} field */
const shadowsForm = field => [field.name, field.id].some(name => /^(localName|nodeType|firstChild|textContent|shadowRoot|matches|(get|has)Attribute\w*|checkVisibility)$/.test(name));

/** Whether an inline element has an identity and is no part of a sentence.
 * @param {El} el */
const standsAlone = el => el.matches("[id],[data-testid]") &&
  ![el.previousSibling, el.nextSibling].some(node => node && node.nodeType === 3 && /\S/.test(node.data));

/** Apart from visit, whose variables a closure would move to the heap.
 * @param {El} el @param {Item[]} out @param {Scope} scope */
const visitChildren = (el, out, scope) => eachChild(el, child => visit(child, out, scope));

/** Adds what a node shows to out.
 * @param {El} el @param {Item[]} out @param {Scope} scope */
function visit(el, out, scope) {
  if (el.nodeType === 3) {
    if (scope.shown && !scope.mute) out.push(el.data);
    return;
  }
  if (el instanceof HTMLFormElement && [...Reflect.get(HTMLFormElement.prototype, "elements", el)].some(field => shadowsForm(field))) {
    for (const child of Reflect.get(Node.prototype, "childNodes", el)) visit(child, out, scope);
    return;
  }
  const tag = el.localName;
  if (el.nodeType !== 1 || skippedTags.has(tag) || entries > maxEntries) return;
  const style = getComputedStyle(el);
  // Reading a style costs more than this question, which settles nearly every element.
  const plainlyShown = el.checkVisibility(withVisibility);
  if (!plainlyShown && style.display !== "contents" && !el.checkVisibility()) return;
  if (tag === "br") return void out.push(" ");

  let states = "";
  const attributed = el.hasAttributes();
  if (attributed && el.hasAttribute("inert")) return;
  if (attributed && el.getAttribute("aria-hidden") === "true") {
    if (scope.control || !seenAnyway(el)) return;
    states = " [aria-hidden]";
  }
  if (!leafTags.has(tag) && tag !== "select" && style.overflow !== "visible" && !neverClips.has(style.display)) {
    if (collapsed(el, style)) return;
    states += scrollState(el, style);
  }
  const isFrame = tag === "iframe" || tag === "frame" || tag === "object";
  if (isFrame || ((shadowHosts.has(tag) || tag.includes("-")) && !shadowOf(el) && (thorough || !inspected.has(el)))) suspects.push(el);

  const shown = plainlyShown || style.visibility === "visible";
  const cursor = style.cursor;
  let role = shown ? roleOf(el) || (isFrame ? "iframe" : "") : "";
  let mute = scope.mute && !role;
  let subject = el;
  if (tag === "label" && shown && el.control) {
    // A label stands in for a hidden control. Beside a drawn one it only repeats the name.
    if (isRendered(el.control)) mute = !el.control.hasAttribute("aria-label") && !el.control.hasAttribute("aria-labelledby");
    else if (/^(checkbox|radio|file)$/.test(el.control.type) && labelsOf(el.control).find(isRendered) === el) {
      subject = el.control;
      role = roleOf(subject);
      mute = true;
    }
  }
  const control = controlRoles.has(role);
  let handled = false;
  if (shown && !control && !scope.control && !mute) {
    if (cursor !== scope.cursor && handCursor.test(cursor)) states += ` [cursor=${cursor.replace(/.*, /, "")}]`;
    handled = attributed && el.matches("[onclick],[ondblclick],[onmousedown],[onmouseover],[ondrop],[tabindex]:not([tabindex='-1']),[aria-label],[title],[popover]");
  }
  if (attributed && el.getAttribute("draggable") === "true") states += " [draggable]";

  /** @type {Item[]} */
  let children = [];
  const before = entries;
  if (tag === "select") {
    for (const option of [...el.options].slice(0, 1000)) if (!option.hidden) children.push({ ...entryFor(option, "option", ""), ref: role === "listbox" });
    if (el.options.length > 1000) children.push(`and ${el.options.length - 1000} more options`);
  } else if (tag === "details" && !el.open) {
    const summary = el.querySelector(":scope > summary");
    if (summary) visit(summary, children, scope);
  } else if (tag === "img" && el.useMap) {
    for (const area of el.getRootNode().querySelectorAll(`map[name="${CSS.escape(el.useMap.slice(1))}"] area[href]`)) children.push(entryFor(area, "link", ""));
  } else if (!leafTags.has(tag) && !(role === "textbox" && isConcealed(el)) && !(attributed && el.getAttribute("hidden") === "until-found")) {
    if (holdsOnlyText(el)) {
      if (shown && !mute) children.push(el.textContent);
    } else {
      const inner = { cursor, mute, shown, control: scope.control || (control && namedByContent.has(role)), long: tag === "table" ? el.rows.length > longTable : scope.long };
      visitChildren(el, children, inner);
    }
  }

  if (!role && !states && !handled) {
    const display = style.display;
    const block = !display.startsWith("inline") && display !== "contents";
    // A plain box earns a line by holding text of its own, or as an empty target such as a drop zone.
    const apart = display === "inline" ? attributed && standsAlone(el) : display !== "contents";
    const ownLine = apart && shown && !scope.control && tag !== "body" && !mute && children.some(child => typeof child === "string" && /\S/.test(child));
    const target = !ownLine && block && shown && !scope.control && entries === before && attributed && !mute &&
      el.matches("div[id],div[data-testid]") && el.offsetWidth > 8 && el.offsetHeight > 8;
    if (!ownLine && !target) {
      if (block) out.push(" ");
      for (const child of children) out.push(child);
      if (block) out.push(" ");
      return;
    }
  }

  const entry = entryFor(subject, role || "generic", states);
  entry.children = children = tidy(children);
  if (entry.name && children.length) {
    if (namedByContent.has(role) || role === "img") {
      // Text and pictures that only spell the name out again are dropped.
      entry.children = children.filter(child => typeof child === "string" ? !entry.name.includes(child) : child.role !== "img" || child.children.length);
    } else if (children[0] === entry.name || (tag === "fieldset" || tag === "table") && textOf(children[0]) === entry.name) children.shift();
  }
  if (!entry.name && !entry.children.length && !entry.value) {
    if (!control && !states && !handled && role && !shownEmpty.has(role) && !cellRoles.has(role)) return;
    if (control || !role) entry.states += hint(subject);
  }
  if (cellRoles.has(role) || role === "listitem" || role === "paragraph") {
    const only = entry.children.length === 1 && entry.children[0];
    if (only && typeof only !== "string" && !entry.name && !entry.states && !handled) return void out.push(only);
  }
  if (scope.long && role === "row" && !entry.states && !handled && children.some(child => typeof child !== "string" && controlRoles.has(child.role))) {
    // In a long table only the controls of such a row get refs, which keeps it a fifth shorter.
    entry.ref = false;
    for (const cell of children) if (typeof cell !== "string" && cellRoles.has(cell.role) && !cell.states) cell.ref = false;
  }
  out.push(entry);
}

/** @param {Item} item */
const textOf = item => (typeof item === "string" ? item : item.children.length === 1 ? item.children[0] : "");

/** Something to tell a nameless element by.
 * @param {El} el */
function hint(el) {
  for (const attribute of ["data-testid", "id", "name", "class"]) {
    const value = el.getAttribute(attribute);
    if (value) return ` [${attribute}=${clip(squeeze(value).replace(/[[\]]/g, ""), 40)}]`;
  }
  return "";
}

/** @param {El} link */
function addressOf(link) {
  const href = link.getAttribute("href");
  if (!href || href[0] === "#" || typeof link.href !== "string" || link.protocol === "javascript:") return "";
  return ` [url=${clip(squeeze(link.href.startsWith(location.origin + "/") ? link.href.slice(location.origin.length) : link.href), 120)}]`;
}

/** Page text must not pass for a ref.
 * @param {string} text */
const defuse = text => (text.includes("[ref=") ? text.replace(/\[ref=/g, "[ref =") : text);

/** @param {Item[]} items @param {string} indent @param {{lines: string[], size: number, boxes: boolean}} out */
function print(items, indent, out) {
  for (const item of items) {
    if (out.size > maxChars) return;
    let line, nested = false;
    if (typeof item === "string") line = `${indent}- text: ${defuse(item)}`;
    else {
      line = `${indent}- ${item.role}${item.name ? " " + defuse(JSON.stringify(item.name)) : ""}${defuse(item.states)}`;
      if (out.boxes) {
        const box = item.el.getBoundingClientRect();
        line += ` [box=${[box.x, box.y, box.width, box.height].map(Math.round)}]`;
      }
      if (item.ref) line += `\x01${idOf(item.el)}\x02`;
      if (item.role === "link") line += defuse(addressOf(item.el));
      const only = item.children.length === 1 && item.children[0];
      if (item.value) line += ": " + defuse(squeeze(clip(item.value, 20000).replace(/\n/g, "\\n")));
      if (!item.value && typeof only === "string") line += ": " + defuse(only);
      else nested = item.children.length > 0;
      if (nested && !item.value) line += ":";
    }
    out.lines.push(line);
    out.size += line.length;
    if (nested) print(/** @type {Entry} */ (item).children, indent + "  ", out);
  }
}

/** What a walk leaves for the engine to ask CDP. Until `answered` is called, later walks suspect the same elements.
 * @typedef {{suspects: El[], answered: () => void}} Question */

/** The last walk's question.
 * @type {Question} */
export let question = { suspects: [], answered() {} };

/** Keeps the suspects worth a question.
 * @returns {Question} */
function narrowSuspects() {
  const likely = (/** @type {El} */ el) => !shadowHosts.has(el.localName) || !el.firstChild ||
    (el.firstElementChild ? !el.firstElementChild.checkVisibility() : !el.textContent.trim());
  const kept = (suspects.length > 300 ? suspects.filter(likely) : suspects.slice())
    .sort((a, b) => Number(/frame$/.test(b.localName)) - Number(/frame$/.test(a.localName))).slice(0, 3000);
  // The parser, or a custom element's definition, may yet attach a root.
  const parsed = document.readyState !== "loading";
  const finished = (/** @type {El} */ el) => parsed && (!el.localName.includes("-") || el.matches(":defined"));
  const asked = new Set(kept), toRemember = kept.filter(finished);
  for (const el of suspects) if (!asked.has(el) && finished(el)) inspected.add(el);
  return { suspects: kept, answered: () => toRemember.forEach(el => inspected.add(el)) };
}

/** @param {El} root @param {{boxes?: boolean, thorough?: boolean}} options */
export function outline(root, options) {
  entries = suspects.length = scrollers.length = 0;
  thorough = !!options.thorough;
  active = focused();
  if (active === document.body) active = null;
  /** @type {Item[]} */
  const items = [];
  const parent = root && parentOf(root);
  if (root) visit(root, items, { cursor: parent ? getComputedStyle(parent).cursor : "", mute: false, control: false, shown: true, long: false });
  const out = { lines: [], size: 0, boxes: !!options.boxes };
  print(tidy(items), "", out);
  question = narrowSuspects();
  const page = document.scrollingElement || document.documentElement;
  return {
    text: clip(out.lines.join("\n"), 2 * maxChars),
    partial: entries > maxEntries || out.size > maxChars,
    title: clip(squeeze(document.title), 300),
    frames: question.suspects.map(el => (/^(i?frame|object)$/.test(el.localName) ? idOf(el) : 0)),
    scroll: page ? [scrollX, scrollY, page.scrollHeight - page.clientHeight].map(Math.round) : [0, 0, 0],
  };
}
