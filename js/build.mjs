import { build } from "esbuild";

await build({
  entryPoints: ["js/widget.ts", "js/page.ts"],
  outdir: "widgets/npulens/static",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});
