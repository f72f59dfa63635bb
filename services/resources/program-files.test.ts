import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { writeFiles } from '../../test/support/files.js';
import { findProgramFiles } from './program-files.js';

const PROJECT = {
  'package.json': { main: 'js/deep.cjs', scripts: { start: 'tsx watch js/typed.ts >> notes.txt' } },
  'js/main.mjs': `import a from './typed.js'; import 'left-pad'; await import("./folder");
    import gold from '../samples.json'; import '../node_modules/left-pad/index.js';`,
  'js/typed.ts': `export * from './deep.cjs';`,
  'js/deep.cjs': `require('./settings'); require('./cache.json');`,
  'js/settings.json': '{}',
  'js/cache.json': '{}',
  'js/folder/index.js': `import '../main.mjs';`,
  'js/unrelated.mjs': '',
  'node_modules/left-pad/index.js': '',
  'py/main.py': 'import os, helper as h\nfrom app import (\n  one,  # first\n  two,\n)',
  'py/helper.py': '',
  'py/app/__init__.py': '',
  'py/app/one.py': 'from . import three\nimport late',
  'py/app/two.py': '',
  'py/app/three.py': '',
  'py/app/unrelated.py': '',
  'py/late.py': '',
  'src/web/__init__.py': '',
  'src/web/__main__.py': 'from .api import app',
  'src/web/api.py': '',
  'go.mod': 'module example.org/m',
  'cmd/a/main.go': 'import (\n"fmt"\n"example.org/m/lib"\n)',
  'cmd/a/main_test.go': '',
  'cmd/b/main.go': '',
  'lib/lib.go': '',
  'src/main.rs': '',
  'target/built.rs': '',
  launch: '#!/bin/sh\nexec python3 "$(dirname "$0")/py/helper.py" >> notes.txt',
  'samples.json': '[]',
  'prompt.txt': '',
  'notes.txt': '',
  'calls.log': '',
};

const DEEP = 'js/deep.cjs js/settings.json';

it.each([
  ['node js/main.mjs', `js/main.mjs js/typed.ts js/folder/index.js ${DEEP}`],
  ['node .', DEEP],
  ['npm start', `package.json js/typed.ts ${DEEP}`],
  [
    'python3 py/main.py',
    'py/main.py py/helper.py py/app/__init__.py py/app/one.py py/app/two.py py/app/three.py py/late.py',
  ],
  ['python3 -m web', 'src/web/__init__.py src/web/__main__.py src/web/api.py'],
  ['uvicorn web.api:app', 'src/web/__init__.py src/web/api.py'],
  ['go run ./cmd/a', 'cmd/a/main.go go.mod lib/lib.go'],
  ['cargo run', 'src/main.rs'],
  ['./launch', 'launch py/helper.py'],
  ['server --output-schema=prompt.txt --log-file notes.txt calls.log samples.json', 'prompt.txt'],
])('finds the files of: %s', (line, expected) => {
  const directory = realpathSync(writeFiles(PROJECT));
  const found = findProgramFiles({
    words: line.split(' '),
    directory,
    gold: [join(directory, 'samples.json')],
  });
  expect(found.map((file) => relative(directory, file)).sort()).toEqual(expected.split(' ').sort());
});
