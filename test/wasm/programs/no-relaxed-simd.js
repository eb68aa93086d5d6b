// A preload that fails the probe for relaxed SIMD, as a browser without it does.
WebAssembly.validate = () => false;
