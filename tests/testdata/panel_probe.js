// Looks into the panel as a user does, by what is visible, and tells the test of the page's faults.
window.inPanel = selector => [...document.querySelectorAll("computer-panel")]
  .flatMap(panel => [...panel.shadowRoot ? panel.shadowRoot.querySelectorAll(selector) : [], ...panel.querySelectorAll(selector)])
  .filter(element => element.checkVisibility({ visibilityProperty: true }));
addEventListener("securitypolicyviolation", event => window.reportFault(event.violatedDirective + " " + event.blockedURI));
addEventListener("error", event => window.reportFault(String(event.message)));
addEventListener("unhandledrejection", event => window.reportFault(String(event.reason)));
