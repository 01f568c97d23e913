// Has the generated codecs use the SDK's own reader and writer, and shortens their decoders. Their generator has no
// option for either.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const FOLDER = 'src/generated/tickshard/v1';

/** A decoder switches on a field's number, and then tests its whole tag. Switching on the tag does the same. */
function switchOnTags(text) {
  return text
    .replaceAll('switch (tag >>> 3)', 'switch (tag)')
    .replace(
      /(?<=^ {8})case (\d+): \{\s+if \(tag (?:!== (\d+)\) \{\s+break;\s+\}|=== (\d+)\))/gm,
      (_, field, tag, unpacked) =>
        tag ? `case ${tag}: {` : `case ${field * 8 + 2}: case ${unpacked}: { if (tag === ${unpacked})`,
    );
}

for (const name of readdirSync(FOLDER)) {
  const text = switchOnTags(readFileSync(`${FOLDER}/${name}`, 'utf8'));
  writeFileSync(`${FOLDER}/${name}`, text.replace('"@bufbuild/protobuf/wire"', '"../../../wire/protobuf.js"'));
}
