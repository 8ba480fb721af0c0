// Bundles the chat element into the Django app's static files, with the licences of what it contains.
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const OUT = "../chatkit_django/static/chatkit_django/chat";
const LIMIT_BYTES = 120_000;
const shared = { bundle: true, minify: true, metafile: true, legalComments: "none", charset: "ascii" };
const target = ["chrome123", "firefox125", "safari17.5"];

/** The shadow root takes its styles as a string, so the stylesheet is bundled first. */
const stylesAsText = {
  name: "styles-as-text",
  setup(builder) {
    builder.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { outputFiles } = await build({ ...shared, target, entryPoints: [path], write: false });
      return { contents: outputFiles[0].text, loader: "text" };
    });
  },
};

async function licence(folder) {
  const { name, version } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
  const file = (await readdir(folder)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} is in the bundle but has no licence file.`);
  return `${name} ${version}\n\n${(await readFile(`${folder}/${file}`, "utf8")).trim()}\n`;
}

await rm(OUT, { recursive: true, force: true });
const results = await Promise.all([
  // A classic script, because a module on another origin (a bucket, a CDN) would need CORS headers.
  build({
    ...shared,
    target,
    entryPoints: ["src/element/index.ts"],
    outfile: `${OUT}/chat.js`,
    format: "iife",
    plugins: [stylesAsText],
  }),
  build({
    ...shared,
    target,
    entryPoints: ["src/element/markdown/highlighter.ts"],
    outfile: `${OUT}/highlighter.js`,
    format: "esm",
  }),
]);

const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = await Promise.all([...folders].sort().map(licence));
await writeFile(`${OUT}/LICENSES.txt`, licences.join(`\n${"-".repeat(80)}\n\n`));

const size = gzipSync(await readFile(`${OUT}/chat.js`)).length;
console.log(`chat.js is ${(size / 1000).toFixed(1)} kB gzipped`);
if (size > LIMIT_BYTES) throw new Error(`That is over the limit of ${LIMIT_BYTES / 1000} kB.`);
