const { testFormats } = require('./formats');

testFormats('cpu');
