// The programs of examples/programs, each from loading or creating its model to its last result.
import { readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { Detection } from '../../examples/demo/detect';
import type * as Service from '../../examples/programs/service';
import type * as Transfer from '../../examples/programs/transfer';
import type * as Transformer from '../../examples/programs/transformer';
import type { BenchmarkCase, Settings, ResultValues } from '../case';
import { postAll } from '../http-client';
import { createAliasedRequire, createNodeCase, type NodeTf } from './node';

const [REQUESTS, CONCURRENCY] = [48, 8];
const TRAINING_STEPS = 100;
/** Rounding errors grow from step to step, so backends agree only on the first losses. */
const CHECKED_STEPS = 10;
const GENERATED_CHARACTERS = 200;
const EPOCHS = 3;

function createProgramCase<Program>(
  name: string,
  run: (program: Program, settings: Settings, tf: NodeTf) => ResultValues[] | Promise<ResultValues[]>,
  variant = '',
): BenchmarkCase {
  return createNodeCase(`programs/${name}${variant}`, (tf, settings) => {
    const require = createAliasedRequire(tf, settings.root, ['tenrec']);
    require('tsx/cjs');
    const program = require(`./examples/programs/${name}.ts`) as Program;
    return () => run(program, settings, tf);
  });
}

/** A peer has no `jit`, so it runs the same either way. */
function createTransformerCase(usesJit: boolean): BenchmarkCase {
  const run = ({ createTransformer, trainModel, generateText }: typeof Transformer, { root }: Settings, tf: NodeTf) => {
    const [model, text] = [createTransformer(), readFileSync(join(root, 'LICENSE'), 'utf8')];
    const losses = trainModel(model, text, TRAINING_STEPS, usesJit ? tf.jit : undefined);
    return [losses.slice(0, CHECKED_STEPS), [generateText(model, 'The ', GENERATED_CHARACTERS).length]];
  };
  return createProgramCase('transformer', run, usesJit ? ' with jit' : '');
}

export const programCases: BenchmarkCase[] = [
  createProgramCase<typeof Service>('service', async ({ startService }, { cacheDirectory }) => {
    const [server, photo] = [await startService(0), readFileSync(join(cacheDirectory, 'medium.jpg'))];
    const responses = await postAll(
      (server.address() as AddressInfo).port,
      Array<Buffer>(REQUESTS).fill(photo),
      CONCURRENCY,
    );
    server.close();
    return responses.map(({ body }) => (JSON.parse(body) as Detection[]).map(({ label }) => label));
  }),
  createTransformerCase(false),
  createTransformerCase(true),
  createProgramCase<typeof Transfer>('transfer', async ({ trainClassifier }, { cacheDirectory }) => {
    const accuracy = await trainClassifier(join(cacheDirectory, 'crops'), join(cacheDirectory, 'classifier'), EPOCHS);
    return [[Number(accuracy > 0.8)]];
  }),
];
