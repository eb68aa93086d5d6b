/** Runs a real model on a real photo, and prints the result. */
module.exports = async function classify(tf) {
  const [modelFile, photoFile] = process.argv.slice(2);
  const model = await tf.loadGraphModel(`file://${modelFile}`);
  const photo = tf.node.decodeJpeg(
    require('node:fs').readFileSync(photoFile),
    1,
    1,
    true,
    false,
    1,
    'INTEGER_ACCURATE',
  );
  const face = tf.image.resizeBilinear(photo.slice([330, 330, 0], [320, 320, 1]), [64, 64]);
  const scores = await model.predict(face.div(127.5).sub(1).expandDims()).data();
  console.log(JSON.stringify({ backend: tf.getBackend(), scores: [...scores] }));
};
