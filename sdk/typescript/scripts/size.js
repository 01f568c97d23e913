// Fails unless the whole SDK, bundled with its dependencies and minified, is under the limit when gzipped.
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';

const LIMIT_BYTES = 30_000;

const { outputFiles } = buildSync({
  entryPoints: ['dist/index.js'],
  bundle: true,
  minify: true,
  format: 'esm',
  platform: 'browser',
  target: 'es2022',
  write: false,
});
const bytes = gzipSync(outputFiles[0].contents).length;
console.log(`${bytes} bytes gzipped; the limit is ${LIMIT_BYTES}`);
if (bytes >= LIMIT_BYTES) process.exitCode = 1;
