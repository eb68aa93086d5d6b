// The module `dist/tensorboard` of tfjs-node, which programs import by path.
export { SummaryFileWriter, summaryFileWriter } from './node/tensorboard/writer';
