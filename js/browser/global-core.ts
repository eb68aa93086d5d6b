// Replaces `@tensorflow/tfjs-core` and `@tensorflow/tfjs` with the global `tf` in the build for a script tag.
const { tf } = globalThis as { tf?: object };
if (tf === undefined) throw new Error('tenrec.min.js requires TF.js: put its script tag first.');

export = tf;
