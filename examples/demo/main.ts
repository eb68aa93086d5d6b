// Detects objects in a photo with a pretrained model: npm run demo -- [PHOTO] [OUTPUT.jpg]
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import * as tf from 'tenrec';
import '@tensorflow/tfjs-backend-wasm';
import { formatDetection, prepareModelInput, timeDetection } from './detect';
import { drawDetections } from './draw';
import { DETECTOR_FILE, SAMPLE_PHOTO } from './files';

async function runOnBackend(backend: string, input: Float32Array): ReturnType<typeof timeDetection> {
  if (!(await tf.setBackend(backend))) throw new Error(`The backend ${backend} did not start.`);
  return timeDetection(`file://${DETECTOR_FILE}`, input);
}

function readPhoto(file: string): tf.Tensor3D {
  try {
    return tf.node.decodeImage(readFileSync(file), 3, 'int32', false) as tf.Tensor3D;
  } catch (cause) {
    throw new Error(`Cannot read the photo ${file}: ${(cause as Error).message}`, { cause });
  }
}

async function main(photoPath = SAMPLE_PHOTO, outputPath = 'demo.jpg'): Promise<void> {
  // npm runs scripts in the package root, but the paths are relative to where npm was invoked.
  const [photoFile, outputFile] = [photoPath, outputPath].map((path) => resolve(process.env.INIT_CWD ?? '.', path));
  if (photoFile === outputFile) throw new Error(`The output would overwrite ${photoFile}; pass another output path.`);
  const photo = readPhoto(photoFile);
  const input = await prepareModelInput(photo);
  const tenrec = await runOnBackend('tenrec', input);
  const encode = /\.png$/i.test(outputFile) ? tf.node.encodePng : tf.node.encodeJpeg;
  writeFileSync(outputFile, await encode(drawDetections(photo, tenrec.detections)));
  const wasm = await runOnBackend('wasm', input);

  console.log(`\nCenterNet on ${photoFile} (${photo.shape[1]}x${photo.shape[0]})\n`);
  for (const [name, { detections, ms }] of Object.entries({ Tenrec: tenrec, 'TF.js wasm': wasm })) {
    const summary = detections.map(formatDetection).join(', ') || 'no detections';
    console.log(`  ${name.padEnd(11)}${ms.toFixed(1).padStart(7)} ms   ${summary}`);
  }
  console.log(`\nTenrec ran at ${(wasm.ms / tenrec.ms).toFixed(1)}x the speed. The annotated image is ${outputFile}`);
}

main(...process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
