// The floor for a snapshot: visit every node, and check visibility and style.
(function walk(parent, lines) {
  for (let node = parent.firstChild; node; node = node.nextSibling) {
    if (node.nodeType === Node.TEXT_NODE) {
      lines.push(node.data.trim());
    } else if (node.nodeType === Node.ELEMENT_NODE && node.checkVisibility({ visibilityProperty: true })) {
      lines.push(node.localName + (node.getAttribute("role") || "") + (getComputedStyle(node).cursor === "pointer" ? "*" : ""));
      walk(node, lines);
    }
  }
  return lines;
})(document.body, []).join("\n");
