// Cases that need tfjs-node's API, which Tenrec also has.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as tenrec from 'tenrec';
import { type TimedCall, type BenchmarkCase, readAll, type Settings } from '../case';
import { LIBRARIES, loadLibrary } from '../libraries';

export type NodeTf = typeof tenrec;

export function createNodeCase(
  id: string,
  prepare: (tf: NodeTf, settings: Settings) => TimedCall | Promise<TimedCall>,
): BenchmarkCase {
  return {
    id,
    prepare(tf, settings) {
      if (!('node' in tf)) throw new Error('has no tf.node');
      return prepare(tf as NodeTf, settings);
    },
  };
}

function createPhotoCase(
  id: string,
  photo: string,
  prepare: (tf: NodeTf, file: Buffer, settings: Settings) => TimedCall | Promise<TimedCall>,
): BenchmarkCase {
  return createNodeCase(id, (tf, settings) =>
    prepare(tf, readFileSync(join(settings.cacheDirectory, photo)), settings),
  );
}

function createDecodeCase(name: string, photo: string): BenchmarkCase {
  const benchmarkCase = createPhotoCase(
    `images/decode 2 MP ${name}`,
    photo,
    (tf, file) => () => readAll(tf, tf.node.decodeImage(file)),
  );
  // tfjs-node's default DCT is approximate.
  return { ...benchmarkCase, skipsCheck: photo.endsWith('.jpg') };
}

function createEncodeCase(name: 'encodeJpeg' | 'encodePng'): BenchmarkCase {
  return createPhotoCase(`images/${name} 2 MP`, 'large.png', (tf, file) => {
    const image = tf.node.decodePng(file);
    // Encoders may differ in all but the signature.
    return async () => [(await tf.node[name](image)).subarray(0, 3)];
  });
}

export const imageCases: BenchmarkCase[] = [
  createDecodeCase('JPEG', 'large.jpg'),
  createDecodeCase('progressive JPEG', 'large-progressive.jpg'),
  createDecodeCase('PNG', 'large.png'),
  createEncodeCase('encodeJpeg'),
  createEncodeCase('encodePng'),
];

/** Returns the `require` of `project`, in which the packages `names` resolve to `tf`, as under an npm alias. */
export function createAliasedRequire(tf: NodeTf, project: string, names: string[]): NodeJS.Require {
  const require = createRequire(join(project, 'package.json'));
  for (const name of names) require.cache[require.resolve(name)] ??= { exports: tf, loaded: true } as NodeJS.Module;
  return require;
}

const TFJS_PACKAGES = ['@tensorflow/tfjs', '@tensorflow/tfjs-core', '@tensorflow/tfjs-node'];

/** From a file's bytes to the result. JPEG decoders differ a little, so only the labels must match for JPEG. */
export const libraryCases: BenchmarkCase[] = Object.entries(LIBRARIES).flatMap(([name, { size }]) =>
  ['png', 'jpg'].map((format) =>
    createPhotoCase(`libraries/${name} ${format}`, `${size}.${format}`, async (tf, file, settings) => {
      const analyze = await loadLibrary(name, createAliasedRequire(tf, settings.peers, TFJS_PACKAGES));
      return async () => {
        const { values, labels } = await analyze(file);
        return format === 'png' ? [...values, labels] : [labels];
      };
    }),
  ),
);
