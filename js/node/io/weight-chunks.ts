// Reads and validates the weights of model artifacts.
import type { io } from '@tensorflow/tfjs';
import { awaitWithLocalErrors } from '../../errors';
import { checkWeightSpecs, computeByteLength, sumByteLengths } from './manifest';

/** Returns a view of the bytes of `data`, without a copy. */
function viewBytes(data: ArrayBuffer | ArrayBufferView): Buffer {
  return ArrayBuffer.isView(data) ? Buffer.from(data.buffer, data.byteOffset, data.byteLength) : Buffer.from(data);
}

async function readStream(stream: ReadableStream<ArrayBuffer>): Promise<ArrayBuffer[]> {
  const chunks: ArrayBuffer[] = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

/**
 * Returns the weights of `artifacts` as consecutive chunks, from `weightData` or else from `getWeightStream`. Rejects
 * unless their total length is the one that `weightSpecs` specify.
 */
export function readWeightChunks(artifacts: io.ModelArtifacts): Promise<Buffer[]> {
  return awaitWithLocalErrors(async () => {
    const weightSpecs = artifacts.weightSpecs ?? [];
    checkWeightSpecs(weightSpecs);
    const data = artifacts.weightData ?? (artifacts.getWeightStream && (await readStream(artifacts.getWeightStream())));
    const chunks = [data ?? []].flat().map(viewBytes);
    const [expectedBytes, actualBytes] = [computeByteLength(weightSpecs, chunks), sumByteLengths(chunks)];
    if (actualBytes !== expectedBytes) {
      throw new Error(`the weights do not match weightSpecs: expected ${expectedBytes} bytes, got ${actualBytes}`);
    }
    return chunks;
  });
}

/** Returns `artifacts` with a copy of the result of `readWeightChunks` as its `weightData`. */
export async function withWeightData(artifacts: io.ModelArtifacts): Promise<io.ModelArtifacts> {
  const chunks = await readWeightChunks(artifacts);
  if (chunks.length === 0) return artifacts;
  return { ...artifacts, weightData: chunks.map((chunk) => new Uint8Array(chunk).buffer) };
}
