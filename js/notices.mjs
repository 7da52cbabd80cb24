/** The licences of the packages that went into the bundles. */

import { readdir, readFile } from "node:fs/promises";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;

async function noticeOf(folder) {
  const read = (file) => readFile(`${folder}/${file}`, "utf8");
  const { name, version, license } = JSON.parse(await read("package.json"));
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (!files.length) throw new Error(`${name} is bundled, but has no licence file to pass on.`);
  const texts = await Promise.all(files.map(read));
  return [`${name} ${version} (${license})`, ...texts.map((text) => text.trim())].join("\n\n");
}

export async function noticesOf(inputs) {
  const folders = new Set(inputs.flatMap((input) => input.match(PACKAGE_FOLDER) ?? []));
  const notices = await Promise.all([...folders].sort().map(noticeOf));
  return `${["npulens bundles this JavaScript.", ...notices].join(`\n\n${"=".repeat(80)}\n`)}\n`;
}
