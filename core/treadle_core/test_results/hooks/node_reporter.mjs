// TAP from `node --test`, with each test's file before its name, since titles repeat.
import { resolve } from "node:path";
import { tap } from "node:test/reporters";
import { fileURLToPath } from "node:url";

async function* withFiles(events) {
  for await (const event of events) {
    const { nesting, name, file: given } = event.data || {};
    const file = given && given.startsWith("file:") ? fileURLToPath(given) : given;
    const isATest = nesting === 0 && file && name && file !== resolve(name);
    yield isATest ? { ...event, data: { ...event.data, name: `${file}::${name}` } } : event;
  }
}

export default (events) => tap(withFiles(events));
