/** Lets test_conformance.py put questions to a saved page, and read both sides' answers alike. */

import { decode } from "../../js/core/wire";
import { answerBlock, MOST_MARKS } from "../../js/sharing/block";
import { SavedView } from "../../js/sharing/saved-view";

/** As in a page too small for any slice's recorded details. */
class WithoutDetails extends SavedView {
  async part(name) {
    return name === "details index" ? new Int32Array() : super.part(name);
  }
}

const [manifest] = JSON.parse(document.getElementById("npulens-views").textContent);
// Without the recorded answers to questions with arguments, which are Python's own.
const inputs = Object.entries(manifest.answers).filter(([key]) => key.endsWith("{}]"));
const page = new SavedView({ ...manifest, answers: Object.fromEntries(inputs) });

async function answer(question, args) {
  if (question === "merged") return answerBlock(args, await page.slices(), args.maxMarks);
  if (question === "bare_details") return new WithoutDetails(manifest).ask("details", args);
  return page.ask(question, args);
}

function plain(_, value) {
  if (ArrayBuffer.isView(value)) return Array.from(value);
  return value?.codes ? Array.from(value.codes, (code) => value.values[code] ?? null) : value;
}

const unpack = (text) => decode(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)));

globalThis.conformance = {
  MOST_MARKS,
  async compare(cases) {
    const pairs = [];
    for (const [question, args, expected] of cases) {
      pairs.push([await answer(question, unpack(args)), unpack(expected)]);
    }
    return JSON.stringify(pairs, plain);
  },
};
