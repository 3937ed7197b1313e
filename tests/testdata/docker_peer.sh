#!/bin/bash
# Serves "hello" as a file, a git repository, a wheel and an npm package.
set -eu
export HOME=/tmp
cd /tmp
mkdir -p site/simple/hello site/npm repo wheel/hello-1.dist-info package
echo hello | tee site/hello >repo/hello

git -C repo init -q
git -C repo add hello
git -C repo -c user.name=test -c user.email=test@example.org commit -qm hello
git clone -q --bare repo site/hello.git
git -C site/hello.git update-server-info

echo 'def main(): print("hello")' >wheel/hello.py
printf 'Metadata-Version: 2.1\nName: hello\nVersion: 1\n' >wheel/hello-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >wheel/hello-1.dist-info/WHEEL
printf '[console_scripts]\nhello-python = hello:main\n' >wheel/hello-1.dist-info/entry_points.txt
touch wheel/hello-1.dist-info/RECORD
python -m zipfile -c site/simple/hello/hello-1-py3-none-any.whl wheel/*

printf '#!/usr/bin/env node\nconsole.log("hello")\n' >package/hello.js
echo '{"name": "hello", "version": "1.0.0", "bin": {"hello-node": "hello.js"}}' >package/package.json
tar -czf site/npm/hello.tgz package
jq --arg url "http://$(hostname -i):8000/npm/hello.tgz" \
	'{name, "dist-tags": {latest: .version}, versions: {(.version): (. + {dist: {tarball: $url}})}}' package/package.json >site/npm/hello

exec python -u -m http.server --directory site 8000
