// Runs the model on a photo with each backend in sequence, off the main thread.
import * as tf from 'tenrec';
import { setWasmPaths } from '@tensorflow/tfjs-backend-wasm';
import '@tensorflow/tfjs-backend-webgpu';
import { formatDetection, prepareModelInput, timeDetection } from '../demo/detect';

/** A message to the page. Each backend sends one when it starts, then one with its result or its error. */
export interface Report {
  backend: string;
  title: string;
  ms?: number;
  boxes?: { text: string; box: number[] }[];
  failure?: string;
}

const TITLES = {
  tenrec: 'Tenrec',
  wasm: 'TF.js wasm',
  webgpu: 'TF.js WebGPU',
  webgl: 'TF.js WebGL',
  cpu: 'TF.js cpu',
};

tf.configureWasm({ location: '/tenrec/' });
setWasmPaths('/tfjs-wasm/');

async function measureBackend(backend: string, photo: ImageData): Promise<Partial<Report>> {
  if (!tf.findBackendFactory(backend) || !(await tf.setBackend(backend))) return { failure: 'not in this browser' };
  const pixels = tf.browser.fromPixels(photo);
  const input = await prepareModelInput(pixels).finally(() => pixels.dispose());
  const { detections, ms } = await timeDetection('/model/centernet.json', input);
  return { ms, boxes: detections.map((detection) => ({ text: formatDetection(detection), box: detection.box })) };
}

async function measureAll(photo: ImageData): Promise<void> {
  for (const [backend, title] of Object.entries(TITLES)) {
    postMessage({ backend, title });
    const outcome = await measureBackend(backend, photo).catch((error: Error) => ({ failure: error.message }));
    postMessage({ backend, title, ...outcome });
  }
}

onmessage = ({ data }: MessageEvent<ImageData>) => void measureAll(data);
