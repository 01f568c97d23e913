// Removes what earlier builds left, so that nothing stale is tested or packed.
import { rmSync } from 'node:fs';

for (const folder of ['dist', 'build']) rmSync(folder, { recursive: true, force: true });
