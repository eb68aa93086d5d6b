// The module `dist/io/index` of tfjs-node, which programs import by path.
export { fileSystem } from './file_system';
export { nodeHTTPRequest } from './node_http';
