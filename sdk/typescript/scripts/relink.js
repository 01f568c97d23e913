// Has the generated codecs use the SDK's own reader and writer. Their generator has no option for that.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const FOLDER = 'src/generated/tickshard/v1';

for (const name of readdirSync(FOLDER)) {
  const text = readFileSync(`${FOLDER}/${name}`, 'utf8');
  writeFileSync(`${FOLDER}/${name}`, text.replace('"@bufbuild/protobuf/wire"', '"../../../wire/protobuf.js"'));
}
