// Runs an exported test, read from standard input, against a recording stand-in for Playwright, and prints the calls.
const calls = [];
const recorder = name => new Proxy(() => {}, {
  get: (_, key) => (key === "then" ? undefined : recorder(key)),
  apply(_, __, args) {
    calls.push([name, ...args.map(arg => (typeof arg === "function" ? undefined : arg.name || arg)).filter(arg => typeof arg === "string")]);
    if (name === "on") args[1](recorder(""));
    return recorder("");
  },
});
const run = name => (title, body) => {
  calls.push([name, title]);
  return body({ page: recorder("") });
};
const test = Object.assign(run("test"), { step: run("step") });
const source = require("fs").readFileSync(0, "utf8").replace(/^import .*/, "");
new Function("test", "expect", source)(test, () => recorder(""));
process.on("exit", () => require("fs").writeSync(1, JSON.stringify(calls)));
