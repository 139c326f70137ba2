// Node loads this before each program of a check. It has jest, vitest and mocha write down results.
const fs = require("fs");
const folder = process.env.TREADLE_TEST_RESULTS;
const program = process.argv[1] || "";
const file = `${folder}/${(Date.now() / 1000).toFixed(6)}.json`;
const has = (pattern) => process.argv.some((word) => pattern.test(word));

// The variable is taken away, so that a run which a test starts is not reported.
const claim = () => delete process.env.TREADLE_TEST_RESULTS;

function addOptions(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
  claim();
}

function watchMocha() {
  const { Runner } = require("module").createRequire(fs.realpathSync(program))("mocha");
  const emit = Runner.prototype.emit;
  const statuses = { pass: "passed", fail: "failed", pending: "skipped" };
  const testResults = [];
  let outermost;
  Runner.prototype.emit = function (event, test) {
    if (event === "start" && !outermost) {
      outermost = this;
      claim();
      fs.writeFileSync(file, "");
    } else if (this === outermost && event === "end") {
      fs.writeFileSync(file, JSON.stringify({ testResults }));
    } else if (this === outermost && statuses[event]) {
      const status = statuses[event];
      const assertionResults = test.type === "hook" ? [] : [{ fullName: test.fullTitle(), status }];
      testResults.push({ name: test.file || "", status, assertionResults });
    }
    return emit.apply(this, arguments);
  };
}

if (folder && !process.env.PYTEST_CURRENT_TEST) {
  if (/\/jest(\.js)?$|react-scripts\/scripts\/test\.js$/.test(program)) {
    if (!has(/^--(json|output-?file)/i)) addOptions("--json", `--outputFile=${file}`);
  } else if (/\/vitest(\.mjs)?$/.test(program)) {
    const shown = has(/^--reporter/) ? [] : ["--reporter=default"];
    if (!has(/^--outputFile|^(--reporter=)?json$|^(bench|list)$/)) {
      addOptions(...shown, "--reporter=json", `--outputFile.json=${file}`);
    }
  } else if (/\/_?mocha(\.js)?$|\/mocha\/lib\/cli\/cli\.c?js$/.test(program)) {
    try {
      watchMocha();
    } catch (error) {
      // It is some other program of that name, and must still run.
    }
  }
}
