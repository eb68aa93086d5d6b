// The module `dist/io/node_http` of tfjs-node, which programs import by path.
export { nodeHTTPRequest, nodeHTTPRequestRouter } from '../node/io/http';
