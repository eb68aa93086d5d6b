// The module `dist/saved_model` of tfjs-node, which programs import by path.
export { getMetaGraphsFromSavedModel, getSignatureDefEntryFromMetaGraphInfo } from './node/meta-graphs';
export { getNumOfSavedModels, loadSavedModel, TFSavedModel } from './node/saved-model';
