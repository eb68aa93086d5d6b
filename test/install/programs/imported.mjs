import assert from 'node:assert/strict';
import * as app from '@tensorflow/tfjs';
import * as tf from 'tenrec';
import { jit } from 'tenrec/backend';
import classify from './classify.js';

assert.equal(tf.GraphModel, app.GraphModel);
assert.equal(tf.jit, jit);
await classify(tf);
