import * as tf from 'tenrec';
import { jit } from 'tenrec/backend';
import type { TensorBoardCallback } from 'tenrec/dist/callbacks';
import { decodeImage } from 'tenrec/dist/image';
import { NodeFileSystem } from 'tenrec/dist/io/file_system.js';
import type { TFSavedModel } from 'tenrec/dist/saved_model';

const photo: tf.Tensor3D = tf.node.decodeJpeg(new Uint8Array(), 3);
export const handler: tf.io.IOHandler = tf.io.fileSystem('model');
export const doubled: tf.Tensor = jit((x: tf.Tensor) => x.mul(2))(photo);
export const fitting: tf.ModelFitArgs = { callbacks: tf.node.tensorBoard('logs', { updateFreq: 'batch' }) };
export const savedModel: Promise<TFSavedModel> = tf.node.loadSavedModel('model');
export const callback: TensorBoardCallback = tf.node.tensorBoard('logs');
export const saver: tf.io.IOHandler = new NodeFileSystem('model');
// @ts-expect-error The parameter is not typed as `any`.
tf.node.decodeImage('photo.jpg');
// @ts-expect-error The same holds for an import by path.
decodeImage('photo.jpg');
