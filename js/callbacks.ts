// The module `dist/callbacks` of tfjs-node, which programs import by path.
export { getSuccinctNumberDisplay, ProgbarLogger, progressBarHelper } from './node/progress';
export { tensorBoard, TensorBoardCallback, type TensorBoardCallbackArgs } from './node/tensorboard/callback';
