#!/usr/bin/env bash
# Installs the package outside the checkout, from a tarball and from the last commit, as a user
# would. Each copy must run the README's first example, and its types must suit a strict compiler.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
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
  npm install --install-strategy=nested --prefer-offline --no-audit --no-fund "$2"
  cp ../readme.js .
  node readme.js
  node_modules/.bin/spillway check -q node_modules/spillway/config/examples/full.yml
  echo "export * from 'spillway';" >types.ts
  "$root/node_modules/.bin/tsc" types.ts --noEmit --strict --exactOptionalPropertyTypes \
    --module nodenext --target es2022 --lib es2022 --types node --typeRoots "$root/node_modules/@types"
}

(cd "$root" && npm pack --loglevel=error --pack-destination "$work")
check tarball "$work"/spillway-*.tgz
check git "git+file://$root#$(git -C "$root" rev-parse HEAD)"
