/** Which names a search finds in a saved page. */

import { fromRustRegex, literal } from "./rust-regex";

const PATIENCE_MS = 5000;
const WORKER = "onmessage = ({ data }) => postMessage(data.names.map((n) => data.pattern.test(n)))";

export async function filterNames(names: string[], text: string, isRegex: boolean) {
  if (isRegex) return inWorker(names, fromRustRegex(text));
  const pattern = new RegExp(literal(text), "iv");
  return names.map((name) => pattern.test(name));
}

/** Unlike Rust's, JavaScript's matcher can take for ever, and only a worker can be stopped. */
function inWorker(names: string[], pattern: RegExp): Promise<boolean[]> {
  const url = URL.createObjectURL(new Blob([WORKER], { type: "text/javascript" }));
  const worker = new Worker(url);
  return new Promise<boolean[]>((resolve, reject) => {
    const giveUp = () => reject(new Error("too slow here; this pattern needs the notebook"));
    setTimeout(giveUp, PATIENCE_MS);
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = giveUp;
    worker.postMessage({ names, pattern });
  }).finally(() => {
    worker.terminate();
    URL.revokeObjectURL(url);
  });
}
