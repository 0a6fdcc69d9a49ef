#!/usr/bin/env bash
# Installs the package outside the checkout, from a tarball and from the last commit, as a user
# would, and uses each copy in every way that the package offers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/node_modules/.bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

awk '/^```js$/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" >"$work/readme.js"
if [ ! -s "$work/readme.js" ]; then
  echo 'README.md has no js block.' >&2
  exit 1
fi

check() {
  echo "Installing from $1"
  mkdir "$work/$1"
  cd "$work/$1"
  echo '{ "private": true, "type": "module" }' >package.json
  # Nesting hides the packages that only a dependency asks for, as pnpm and Yarn do.
  npm install --install-strategy=nested --prefer-offline --no-audit --no-fund --loglevel=error "$2"
  cp ../readme.js "$root"/test/package/* .

  node readme.js
  node_modules/.bin/spillway check -q node_modules/spillway/config/examples/full.yml
  echo 'queues: [orders]' >config.yml
  node_modules/.bin/spillway tail orders --config config.yml --no-follow | grep tea

  # The declarations are checked too, with none of the package's development dependencies in reach.
  mkdir -p node_modules/@types
  cp -R "$root/node_modules/@types/node" node_modules/@types/
  cp -R "$root/node_modules/undici-types" node_modules/
  "$tools/tsc" --project .
  node out/import.mjs
  node out/require.cjs
}

(cd "$root" && npm pack --loglevel=error --pack-destination "$work")
tarball=$(echo "$work"/spillway-*.tgz)
"$tools/publint" run --strict "$tarball"
"$tools/attw" "$tarball" --profile node16 --no-definitely-typed --format ascii --no-color
check tarball "$tarball"
npm install --prefer-offline --no-audit --no-fund --loglevel=error jest@30.5.2
node_modules/.bin/jest jest.test.cjs
check git "git+file://$root#$(git -C "$root" rev-parse HEAD)"
