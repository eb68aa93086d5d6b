// The module `dist/version` of tfjs-node, which programs import by path.
import * as tf from '@tensorflow/tfjs';

/** The version of tfjs-node whose API Tenrec implements. */
export const version: string = tf.version.tfjs;
