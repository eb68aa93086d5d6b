require('./classify')(require('tenrec'));
