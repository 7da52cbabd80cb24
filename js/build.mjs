import { writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { noticesOf } from "./notices.mjs";

const outdir = "widgets/npulens/static";
const PLOTLY = "plotly.js-basic-dist-min";

const BUNDLES = [
  { entryPoints: ["js/loader.ts", "js/widget.ts"], format: "esm" },
  // A saved page loads plotly.js apart, since a notebook's own figures may need the full one.
  { entryPoints: ["js/page.ts"], alias: { [PLOTLY]: "./js/sharing/page-plotly.ts" } },
  { entryPoints: { plotly: PLOTLY }, globalName: "Plotly" },
  { entryPoints: { "graph-layout": "js/graph/layout-worker.ts" } },
];

const shared = { outdir, bundle: true, minify: true, target: "es2022", logLevel: "warning" };
const results = await Promise.all(
  BUNDLES.map((bundle) => build({ ...shared, ...bundle, metafile: true })),
);
const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
await writeFile(`${outdir}/THIRD_PARTY_NOTICES.txt`, await noticesOf(inputs));
