// A preload that makes the addon fail to load, as on a platform that has none.
const { dlopen } = process;
process.dlopen = (module, file, ...rest) => {
  if (file.endsWith('tenrec.node')) throw new Error('disabled by a test');
  return dlopen(module, file, ...rest);
};
