// Writes the SDK as one module and one file of types, which the server's program carries for `tickshard dev`.
// They are committed, so that building the server needs no Node. With --check, it fails if they are stale.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { buildSync } from 'esbuild';

const FOLDER = '../../src/tools/starter/client';
const NOTE = '// Generated from sdk/typescript by `npm run embed`.\n';

const { outputFiles } = buildSync({
  entryPoints: ['dist/index.js'],
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  write: false,
});

// The bundle has parts of this, whose licence asks that its notice goes along.
const notice = `@stablelib/sha256:\n${readFileSync('node_modules/@stablelib/sha256/LICENSE', 'utf8')}`;

/** A module that is declared by name cannot have relative imports, so each file gets a name. */
function declaration(file) {
  const nameOf = (path) => `@tickshard/client/${path.replace(/\.(d\.ts|js)$/, '')}`.replace(/\/index$/, '');
  const text = readFileSync(`dist/${file}`, 'utf8')
    .replaceAll(/(['"])(\.\.?\/.*?)\1/g, (_, __, path) => `'${nameOf(posix.join(posix.dirname(file), path))}'`)
    .replaceAll(/^.*\b(BinaryReader|BinaryWriter)\b.*\n/gm, '')
    .replaceAll(/^(export )?declare /gm, '$1');
  return `declare module '${nameOf(file)}' {\n${text}}\n`;
}

// A game needs neither the codecs' functions nor their reader and writer.
const types = readdirSync('dist', { recursive: true }).filter((file) => /(?<!protobuf)\.d\.ts$/.test(file));
const files = {
  'client.js': `${NOTE}/*!\n${notice}*/\n${outputFiles[0].text}`,
  'client.d.ts': NOTE + types.sort().map(declaration).join(''),
};
for (const [name, text] of Object.entries(files)) {
  if (!process.argv.includes('--check')) writeFileSync(`${FOLDER}/${name}`, text);
  else if (readFileSync(`${FOLDER}/${name}`, 'utf8') !== text)
    throw new Error(`${name} is stale: run \`npm run embed\``);
}
