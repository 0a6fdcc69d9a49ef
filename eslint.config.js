import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const layers = ['protocols', 'config', 'actors', 'system'];
const actorFolders = ['files', 'gateway', 'memory', 'orchestrator', 'router', 'shard', 'spilling'];

const nact = { regex: '^nact$', message: 'Only actors/runtime/ imports nact.' };
const outsideWorld = {
  regex: '^(lmdb|(node:)?(fs|net|os|timers|perf_hooks)(/.*)?)$',
  message: 'Actors reach the disk, the index and time through protocols/ports.ts.',
};

function folders(names, message) {
  return { regex: `^(\\.\\./)+(${names.join('|')})/`, message };
}

function laterLayers(layer) {
  const later = layers.slice(layers.indexOf(layer) + 1);
  return folders(later, `Imports run one way: ${layers.join(' ← ')}.`);
}

function restrict(folder, ...patterns) {
  return {
    files: [`${folder}/**/*.ts`],
    rules: { 'no-restricted-imports': ['error', { patterns }] },
  };
}

function otherActors(folder) {
  const others = actorFolders.filter((name) => name !== folder);
  return folders(others, 'Actor folders do not import each other: send an event.');
}

const privateGetter = {
  selector: 'MethodDefinition[kind="get"] > PrivateIdentifier',
  message: "Node 20 looks a private getter up in V8's runtime at each use. Make it a method.",
};

export default defineConfig(
  { ignores: ['dist/', '**/node_modules/'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['**/*.js'],
    languageOptions: { globals: { Buffer: 'readonly', console: 'readonly', process: 'readonly' } },
  },
  {
    files: ['**/*.ts'],
    ignores: ['test/**'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  {
    files: layers.map((layer) => `${layer}/**/*.ts`),
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      'no-console': 'error',
      'no-restricted-syntax': ['error', privateGetter],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  { rules: { 'prefer-const': ['error', { destructuring: 'all' }] } },
  restrict('protocols', laterLayers('protocols'), nact),
  restrict('config', laterLayers('config'), nact),
  restrict('system', nact),
  restrict('actors/runtime', laterLayers('actors'), otherActors('runtime'), outsideWorld),
  actorFolders.map((folder) =>
    restrict(`actors/${folder}`, laterLayers('actors'), otherActors(folder), outsideWorld, nact),
  ),
  {
    files: ['actors/**/*.ts'],
    rules: {
      'no-restricted-globals': ['error', 'setTimeout', 'setInterval', 'performance'],
      'no-restricted-syntax': [
        'error',
        privateGetter,
        {
          selector: ':function :function[generator=true]',
          message:
            'V8 makes a new shape for each copy of a generator function, in the old generation, ' +
            'and that keeps all that the copy can see alive. Declare it once.',
        },
      ],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now' },
        { object: 'Math', property: 'random' },
      ],
    },
  },
);
