// Joins tsc's output into a few files in dist/bundle/, which the package exports: Node takes about
// a millisecond to load each module. Names and layout stay, so that stack traces can be read.
import { copyFileSync, statSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';

const root = join(import.meta.dirname, '..');

const INDEX = join(root, 'dist/system/index.js');
const CLIENT = join(root, 'dist/system/client/index.js');
const ENGINE = join(root, 'dist/system/engine.js');

/** The modules that `first` reaches through these kinds of import. */
function reachedFrom(first, graph, ...kinds) {
  const reached = new Set([first]);
  for (const id of reached) {
    const imported = kinds.flatMap((kind) => graph.getModuleInfo(id)?.[kind] ?? []);
    for (const next of imported) reached.add(next);
  }
  return reached;
}

let shared;

/** What the main entry or the engine always loads and a client may: it must not bring the actors with it. */
function isShared(id, graph) {
  if (!shared) {
    const client = reachedFrom(CLIENT, graph, 'importedIds', 'dynamicallyImportedIds');
    const embedded = [INDEX, ENGINE].flatMap((first) => [
      ...reachedFrom(first, graph, 'importedIds'),
    ]);
    shared = embedded.filter((one) => client.has(one));
  }
  return shared.includes(id);
}

/** Each is one file, with all that it imports but for what an earlier one has. */
const groups = [
  {
    debugName: 'common',
    name: (id, graph) => (isShared(id, graph) ? 'common' : null),
    priority: 3,
  },
  { name: 'core', test: (id) => id === INDEX, priority: 2 },
  { name: 'engine', test: (id) => id === ENGINE, priority: 1 },
];

function changedAt(path) {
  return statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** `within` are packages to take in, where all others stay imports. */
async function bundle(output, within = []) {
  const { build } = await import('rolldown');
  // One wide character would have V8 keep its whole file in two bytes a character.
  const codegen = { removeWhitespace: false, asciiOnly: true };
  const isPackage = (id) => !id.startsWith('.') && !isAbsolute(id);
  await build({
    cwd: root,
    input: { index: INDEX, client: CLIENT },
    platform: 'node',
    external: (id, importer) => importer !== undefined && isPackage(id) && !within.includes(id),
    output: {
      cleanDir: true,
      codeSplitting: { groups },
      comments: false,
      minify: { compress: false, mangle: false, codegen },
      minifyInternalExports: false,
      ...output,
    },
  });
}

/** For loaders such as Jest's, which cannot `require` an ES module. Node never takes this copy. */
async function bundleCommonJs() {
  const dir = join(root, 'dist/commonjs');
  const names = { entryFileNames: '[name].cjs', chunkFileNames: '[name].cjs' };
  await bundle({ dir, format: 'cjs', dynamicImportInCjs: false, ...names }, ['tinyqueue']);
  copyFileSync(join(root, 'node_modules/tinyqueue/LICENSE'), join(dir, 'tinyqueue.LICENSE'));
  for (const [name, entry] of Object.entries({ index: INDEX, client: CLIENT }))
    writeFileSync(join(dir, `${name}.d.cts`), `export * from '${relative(dir, entry)}';\n`);
}

const inputsChangedAt = Math.max(changedAt('dist/.tsbuildinfo'), changedAt('scripts/bundle.js'));
if (changedAt('dist/bundle/index.js') <= inputsChangedAt) {
  await bundleCommonJs();
  await bundle({ dir: join(root, 'dist/bundle'), chunkFileNames: '[name].js' });
}
