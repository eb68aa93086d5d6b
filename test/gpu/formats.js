// The command on the GPU, for each model format. `npm run test:gpu` builds it first.
const { testFormats } = require('../models/formats');

testFormats('gpu');
