import { InferenceSession, Tensor } from 'onnxruntime-node';

const options: InferenceSession.SessionOptions = { executionProviders: ['cpu'] };
const session = await InferenceSession.create('transpose.onnx', options);
const { y } = await session.run({ x: new Tensor('int64', [1n, 2n, 3n, 4n], [2, 2]) });
console.log(y.data.toString());
// @ts-expect-error The parameter is not typed as `any`.
await session.run('x').catch(() => {});
