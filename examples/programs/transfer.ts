// Trains a classifier head on a pretrained MobileNet from a directory of images, saves it, and evaluates the saved
// model.
//   npx tsx examples/programs/transfer.ts DATA_DIR OUTPUT_DIR    DATA_DIR holds a subdirectory of images for each class
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from 'tenrec';
import { MOBILENET_FILE } from '../demo/files';

const [IMAGE_SIZE, FEATURE_COUNT, BATCH_SIZE] = [224, 1024, 16];
/** One image in this many is held out for the test. */
const TEST_STRIDE = 4;

type Sample = { file: string; label: number };
type Batch = { xs: tf.Tensor; ys: tf.Tensor };

/** Batches of the base model's features, with their labels. Training images are flipped at random. */
function createDataset(
  base: tf.GraphModel,
  samples: Sample[],
  classCount: number,
  training: boolean,
): tf.data.Dataset<Batch> {
  const loadSample = ({ file, label }: Sample): Batch => {
    const photo = tf.node.decodeImage(readFileSync(file), 3, 'int32', false) as tf.Tensor3D;
    const image = tf.image.resizeBilinear(photo, [IMAGE_SIZE, IMAGE_SIZE]);
    return {
      xs: training && Math.random() < 0.5 ? image.reverse(1) : image,
      ys: tf.oneHot(label, classCount).toFloat(),
    };
  };
  const batches = tf.data
    .array(samples)
    .shuffle(samples.length)
    .map(loadSample)
    .batch(BATCH_SIZE) as tf.data.Dataset<Batch>;
  return batches.map(({ xs, ys }) => ({ xs: base.execute(xs, 'global_pooling/Mean') as tf.Tensor, ys })).prefetch(2);
}

function createHead(classCount: number): tf.LayersModel {
  const layers = [
    tf.layers.dense({ inputShape: [FEATURE_COUNT], units: 128, activation: 'relu' }),
    tf.layers.dropout({ rate: 0.2 }),
    tf.layers.dense({ units: classCount, activation: 'softmax' }),
  ];
  const head = tf.sequential({ layers });
  head.compile({ optimizer: tf.train.adam(0.003), loss: 'categoricalCrossentropy', metrics: ['accuracy'] });
  return head;
}

/** Trains and saves a classifier, loads it again, and returns its accuracy on the images that were held out. */
export async function trainClassifier(directory: string, outputDirectory: string, epochs: number): Promise<number> {
  const classes = readdirSync(directory);
  const samples = classes.flatMap((name, label) =>
    readdirSync(join(directory, name)).map((file) => ({ file: join(directory, name, file), label })),
  );
  const base = await tf.loadGraphModel(`file://${MOBILENET_FILE}`);
  const [training, test] = [true, false].map((isTraining) => {
    const split = samples.filter((_, index) => (index % TEST_STRIDE !== 0) === isTraining);
    return createDataset(base, split, classes.length, isTraining);
  });
  const head = createHead(classes.length);
  await head.fitDataset(training, { epochs, verbose: 0 });
  await head.save(`file://${outputDirectory}`, { includeOptimizer: true });
  const saved = await tf.loadLayersModel(`file://${outputDirectory}/model.json`);
  const [, accuracy] = (await saved.evaluateDataset(test, {})) as tf.Scalar[];
  [base, head, saved].forEach((model) => model.dispose());
  return accuracy.array();
}

if (require.main === module) {
  const [directory, outputDirectory] = process.argv.slice(2);
  if (outputDirectory === undefined)
    throw new Error('Expected DATA_DIR, with a subdirectory of images for each class, and OUTPUT_DIR.');
  void trainClassifier(directory, outputDirectory, 5).then((accuracy) =>
    console.log(`Test accuracy: ${(100 * accuracy).toFixed(0)}%`),
  );
}
